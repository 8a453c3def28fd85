// Package catalog lists every model by name.
package catalog

import (
	"fmt"
	"strings"

	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/ctm"
	"github.com/gpufit/gpufit/models/dpmm"
	"github.com/gpufit/gpufit/models/dtm"
	"github.com/gpufit/gpufit/models/glove"
	"github.com/gpufit/gpufit/models/gmm"
	"github.com/gpufit/gpufit/models/hdp"
	"github.com/gpufit/gpufit/models/hierarchical"
	"github.com/gpufit/gpufit/models/ica"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/mallows"
	"github.com/gpufit/gpufit/models/metalda"
	"github.com/gpufit/gpufit/models/multinomial"
	"github.com/gpufit/gpufit/models/multiview"
	"github.com/gpufit/gpufit/models/nmf"
	"github.com/gpufit/gpufit/models/pca"
	"github.com/gpufit/gpufit/models/plsi"
	"github.com/gpufit/gpufit/models/pmf"
	"github.com/gpufit/gpufit/models/poisson"
	"github.com/gpufit/gpufit/models/rtm"
	"github.com/gpufit/gpufit/models/spectral"
	"github.com/gpufit/gpufit/models/subtopics"
	"github.com/gpufit/gpufit/models/supervised"
	"github.com/gpufit/gpufit/models/tensor"
	"github.com/gpufit/gpufit/models/vae"
	"github.com/gpufit/gpufit/models/wasserstein"
)

// All returns the models in the order that people should consider them.
func All() []models.Spec {
	return []models.Spec{
		lda.Spec,
		hdp.Spec,
		hdp.NPSpec,
		metalda.Spec,
		ctm.Spec,
		dtm.Spec,
		supervised.MedLDASpec,
		supervised.SLDASpec,
		multiview.Spec,
		rtm.Spec,
		subtopics.Spec,
		plsi.Spec,
		vae.ProdLDASpec,
		vae.NVDMSpec,
		vae.ETMSpec,
		vae.NBVAESpec,
		kmeans.Spec,
		gmm.Spec,
		dpmm.Spec,
		multinomial.Spec,
		wasserstein.Spec,
		spectral.Spec,
		mallows.Spec,
		hierarchical.Spec,
		nmf.Spec,
		poisson.Spec,
		poisson.NBSpec,
		pca.Spec,
		pca.LSASpec,
		ica.Spec,
		pmf.Spec,
		glove.Spec,
		tensor.Spec,
	}
}

// Find returns the model of that name, in any letter case.
func Find(name string) (models.Spec, error) {
	var names []string
	for _, spec := range All() {
		if strings.EqualFold(spec.Name, name) {
			return spec, nil
		}
		names = append(names, spec.Name)
	}
	return models.Spec{}, fmt.Errorf("there is no model %q; the models are %s", name, strings.Join(names, ", "))
}

// Load opens a file of any model.
func Load(path string) (models.Model, error) { return models.Load(path, All()...) }
