//go:build gpu

package gpu

import (
	"cmp"

	"github.com/gpufit/gpufit/kernels"
)

func (r *neuralRun) NewLayer(spec kernels.LayerSpec, inputs []kernels.Shape) (kernels.Layer, error) {
	sig, err := spec.Signature(inputs, r.capacity, r.words)
	if err != nil {
		return nil, err
	}
	cols, spans := inputs[0].Cols, ceilDiv(r.words, neuralSpan)
	var passes kernels.Passes[floatBuffer]
	switch spec.Kind {
	case kernels.EmbedLayer:
		passes = &embedLayer{r, cols}
	case kernels.DenseLayer, kernels.ProductLayer:
		passes = &denseLayer{r, spec.Kind == kernels.ProductLayer, inputs[0], sig.Output.Cols}
	case kernels.ActivateLayer:
		passes = &activateLayer{r, cols}
	case kernels.NormalizeLayer:
		l := &normalizeLayer{neuralRun: r, cols: cols}
		passes, err = l, r.own(need(&l.used, 2*cols))
	case kernels.LatentLayer:
		l := &latentLayer{neuralRun: r, spec: spec, topics: cols / 2}
		passes, err = l, r.own(need(&l.codes, r.capacity*l.topics))
	case kernels.MultinomialLayer, kernels.NegativeBinomialLayer:
		l := &decoderLayer{neuralRun: r, topics: cols - 1, spans: spans, dispersed: spec.Kind == kernels.NegativeBinomialLayer}
		passes, err = l, r.own(need(&l.raw, r.words*r.capacity), need(&l.gradient, r.words*r.capacity), need(&l.scales, 4*r.words),
			need(&l.parts, 2*spans*r.capacity), need(&l.pulls, r.capacity))
	case kernels.AdmixtureLayer:
		l := &admixtureLayer{neuralRun: r, topics: cols - 1, spans: spans}
		passes, err = l, r.own(need(&l.probabilities, r.words*l.topics), need(&l.ratios, r.words*r.capacity),
			need(&l.parts, 2*spans*l.topics), need(&l.columns, l.topics))
	}
	if err != nil {
		return nil, err
	}
	return kernels.CheckedLayer(sig, &r.batch, deviceValues, passes), nil
}

// byRow is the grid with a block for each row of the batch and each warp's width of cols.
func (r *neuralRun) byRow(cols int) grid {
	return grid{blocks: r.batch.Rows, blocksY: ceilDiv(cols, warpSize), threads: neuralThreads}
}

type embedLayer struct {
	*neuralRun
	cols int
}

func (l *embedLayer) Forward(out floatBuffer, in []floatBuffer) error {
	return l.launch("neural.embed_forward", l.byRow(l.cols), l.batchRows(), l.offsets, l.index, l.values, in[0], l.cols, out)
}

func (l *embedLayer) Backward(gradients []floatBuffer, outGradient floatBuffer, _ []floatBuffer) error {
	if err := l.spreadBatch(); err != nil {
		return err
	}
	return l.launch("neural.embed_backward", byWarp(l.words), l.counts.buffer, l.capacity, l.words, l.batch.Rows, outGradient, l.cols, gradients[0])
}

type denseLayer struct {
	*neuralRun
	whole bool
	left  kernels.Shape
	cols  int
}

func (l *denseLayer) operands(in []floatBuffer) (a, weights strided) {
	rows := l.batch.Rows
	if l.whole {
		rows = l.left.Rows
	}
	return unpadded(in[0], rows, l.left.Cols), unpadded(in[1], l.left.Cols, l.cols)
}

func (l *denseLayer) Forward(out floatBuffer, in []floatBuffer) error {
	a, weights := l.operands(in)
	return l.product(out, l.cols, a, weights)
}

func (l *denseLayer) Backward(gradients []floatBuffer, outGradient floatBuffer, in []floatBuffer) error {
	a, weights := l.operands(in)
	g := unpadded(outGradient, a.rows, l.cols)
	return cmp.Or(l.product(gradients[0], a.cols, g, weights.transposed()), l.deepProduct(gradients[1], a.transposed(), g, floatBuffer{}))
}

type activateLayer struct {
	*neuralRun
	cols int
}

func (l *activateLayer) Forward(out floatBuffer, in []floatBuffer) error {
	return l.launch("neural.activate_forward", byThread(l.batch.Rows*l.cols), in[0], in[1], in[2], l.batch.Rows, l.cols, out)
}

func (l *activateLayer) Backward(gradients []floatBuffer, outGradient floatBuffer, in []floatBuffer) error {
	return l.launch("neural.activate_backward", byStrip(l.cols), in[0], in[1], in[2], outGradient, l.batch.Rows, l.cols, gradients[0], gradients[1])
}

type normalizeLayer struct {
	*neuralRun
	cols int
	used floatBuffer
}

func (l *normalizeLayer) Forward(out floatBuffer, in []floatBuffer) error {
	return l.launch("neural.normalize_forward", byStrip(l.cols), in[0], in[1], in[2], in[3], l.batch.Rows, l.cols, l.batch.Training, l.batch.Momentum, l.used, out)
}

func (l *normalizeLayer) Backward(gradients []floatBuffer, outGradient floatBuffer, in []floatBuffer) error {
	return l.launch("neural.normalize_backward", byStrip(l.cols), in[0], in[1], l.used, outGradient, l.batch.Rows, l.cols, gradients[0], gradients[1], gradients[2])
}

type latentLayer struct {
	*neuralRun
	spec   kernels.LayerSpec
	topics int
	codes  floatBuffer // before their mask
}

func (l *latentLayer) Forward(out floatBuffer, in []floatBuffer) error {
	return l.launch("neural.latent_forward", byWarp(l.batch.Rows), in[0], in[1], in[2], l.batch.Rows, l.topics,
		l.spec.Simplex, l.spec.PriorVariance, l.batch.DivergenceWeight, l.codes, out)
}

func (l *latentLayer) Backward(gradients []floatBuffer, outGradient floatBuffer, in []floatBuffer) error {
	return l.launch("neural.latent_backward", byWarp(l.batch.Rows), in[0], in[1], in[2], l.batch.Rows, l.topics,
		l.spec.Simplex, l.spec.PriorVariance, l.batch.DivergenceWeight, l.codes, outGradient, gradients[0])
}

type decoderLayer struct {
	*neuralRun
	topics, spans int
	dispersed     bool
	// raw and gradient are words × capacity.
	raw, gradient, scales, parts, pulls floatBuffer
}

func (l *decoderLayer) operands(in []floatBuffer) (code, weights strided) {
	return strided{in[0], l.batch.Rows, l.topics, l.topics + 1, 1}, unpadded(in[1], l.words, l.topics)
}

func (l *decoderLayer) Forward(out floatBuffer, in []floatBuffer) error {
	code, weights := l.operands(in)
	n, step, running, normalizers, multinomial := l.batch.Rows, l.capacity, in[len(in)-2], in[len(in)-1], out
	if l.dispersed {
		multinomial = floatBuffer{}
	}
	err := cmp.Or(
		l.product(l.raw, step, weights, code.transposed()),
		l.launch("neural_decoder.scale_words", byWarp(l.words), l.raw, step, l.words, n, in[2], in[3], running, l.batch.Training, l.batch.Momentum, l.scales),
		l.launch("neural_decoder.softmax_spans", byThread(l.spans*n), l.raw, step, l.words, n, l.scales, nil, l.parts),
		l.launch("neural_decoder.softmax_join", byWarp(n), l.parts, l.spans, n, normalizers,
			l.batchRows(), l.offsets, l.index, l.values, l.raw, step, l.scales, in[0], l.topics, multinomial))
	if err != nil || !l.dispersed {
		return err
	}
	if err := l.spreadBatch(); err != nil {
		return err
	}
	return cmp.Or(
		l.launch("neural_decoder.count_spans", byThread(l.spans*n), l.raw, l.counts.buffer, step, l.words, n, l.scales, in[4], normalizers, l.lengths, l.parts),
		l.launch("neural_decoder.count_join", byWarp(n), l.parts, l.spans, n, in[0], l.topics, l.pulls, out))
}

func (l *decoderLayer) Backward(gradients []floatBuffer, outGradient floatBuffer, in []floatBuffer) error {
	if err := l.spreadBatch(); err != nil {
		return err
	}
	kernel, logSizes, byLogSize := "neural_decoder.multinomial_backward", floatBuffer{}, floatBuffer{}
	if l.dispersed {
		kernel, logSizes, byLogSize = "neural_decoder.count_backward", in[4], gradients[4]
	}
	code, weights := l.operands(in)
	g := strided{l.gradient, l.words, l.batch.Rows, l.capacity, 1}
	return cmp.Or(
		l.launch(kernel, byWarp(l.words), l.raw, l.counts.buffer, l.capacity, l.words, l.batch.Rows, l.scales, in[len(in)-1], l.lengths,
			outGradient, logSizes, l.pulls, l.gradient, gradients[2], gradients[3], byLogSize),
		l.product(gradients[1], l.topics, g, code),
		l.deepProduct(gradients[0], g.transposed(), weights, outGradient))
}

type admixtureLayer struct {
	*neuralRun
	topics, spans int
	// ratios is words × capacity, and columns has a value for each topic.
	probabilities, ratios, parts, columns floatBuffer
}

func (l *admixtureLayer) Forward(out floatBuffer, in []floatBuffer) error {
	k := l.topics
	return cmp.Or(
		l.launch("neural_decoder.softmax_spans", byThread(l.spans*k), in[1], k, l.words, k, nil, in[2], l.parts),
		l.launch("neural_decoder.softmax_join", byWarp(k), l.parts, l.spans, k, l.columns, nil, nil, nil, nil, nil, 0, nil, nil, 0, nil),
		l.launch("neural_decoder.admixture_topics", byThread(l.words*k), in[1], in[2], l.columns, l.words*k, k, l.probabilities),
		l.launch("neural_decoder.admixture_forward", l.byRow(1), l.batchRows(), l.offsets, l.index, l.values, l.probabilities, in[0], k, l.capacity, l.ratios, out))
}

func (l *admixtureLayer) Backward(gradients []floatBuffer, outGradient floatBuffer, in []floatBuffer) error {
	if err := l.spreadBatch(); err != nil {
		return err
	}
	k, n := l.topics, l.batch.Rows
	return cmp.Or(
		l.launch("neural_decoder.admixture_codes", l.byRow(k), l.batchRows(), l.offsets, l.index, l.probabilities, k, l.capacity, l.ratios, outGradient, gradients[0]),
		l.launch("neural_decoder.admixture_totals", byStrip(k), in[0], gradients[0], n, k, l.columns),
		l.launch("neural_decoder.admixture_words", byWarp(l.words), l.counts.buffer, l.ratios, l.capacity, l.words, n, in[0], k,
			l.probabilities, l.columns, outGradient, gradients[1], gradients[2]))
}
