package wasserstein

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/train"
)

// Fit clusters the rows of set, each scaled to a total of 1. Where they cannot
// fill cfg.Clusters, the model has fewer, and a notice says so.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	complete := *set
	complete.Missing = false
	if err := cmp.Or(cfg.Resolve(), ctx.Err(), complete.Validate()); err != nil {
		return nil, err
	}
	g, err := newGround(&cfg, set)
	if err != nil {
		return nil, err
	}
	rows, numbers, err := g.histograms(set)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	t := &trainer{ctx: ctx, cfg: &cfg}
	if t.weights, err = weightsOf(set, numbers); err != nil {
		return nil, err
	}
	if err := t.open(backend, g, rows); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	cfg.Restarts = cmp.Or(cfg.Restarts, t.defaultRestarts())
	result, err := train.Run(ctx, train.Job{
		Model: name, Config: g.record(cfg), Options: &cfg.Options, Data: set,
		Objective: "inertia", Minimize: true, Restarts: cfg.Restarts, Items: int64(set.Rows()), Unit: "rows",
	}, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, numbers, result)
}

// record returns the settings as a model file holds them, with a digest in place of a file's path.
func (g *ground) record(cfg Config) any {
	var digest string
	if given := cmp.Or(g.cost, g.coordinates); given != nil {
		digest = fmt.Sprintf("%x", sha256.Sum256(raw.Bytes(given.Values)))
	} else if g.exact() {
		digest = fmt.Sprintf("%x", sha256.Sum256(raw.Bytes(g.positions)))
	}
	cfg.CostFile, cfg.CoordinatesFile, cfg.Regularization = "", "", g.Regularization
	return struct {
		Config
		Ground string `json:"ground"`
	}{cfg, digest}
}

// weightsOf returns the weights of the numbered rows.
func weightsOf(set *data.Set, numbers []int) ([]float64, error) {
	weights := make([]float64, len(numbers))
	for i, r := range numbers {
		if weights[i] = (kernels.Points{Weights: set.Weights}).Weight(r); !(weights[i] >= 0 && weights[i] <= math.MaxFloat32) {
			return nil, fmt.Errorf("the weight of row %d is %v: it must be finite and not negative", set.FirstRow+r+1, weights[i])
		}
	}
	return weights, nil
}

// trainer is the state of a fit. Between steps, the assignment is that to the solver's centres.
type trainer struct {
	*solver
	*assignment
	ctx     context.Context
	cfg     *Config
	weights []float64
	best    *data.Dense
	// One of these finds the barycentres.
	steps    steps
	balancer *balancer
}

func (t *trainer) open(backend kernels.Backend, g *ground, rows *data.Dense) (err error) {
	clusters := t.cfg.Clusters
	if !slices.ContainsFunc(t.weights, func(w float64) bool { return w > 0 }) {
		return errors.New("there is nothing to cluster: every row is empty or has a weight of 0")
	}
	if clusters > rows.Rows {
		return fmt.Errorf("there are more clusters (%d) than rows with any mass (%d)", clusters, rows.Rows)
	}
	if err := memory.Check(fmt.Sprintf("%d centres of %d bins", clusters, rows.Cols), 64*int64(clusters)*int64(rows.Cols)); err != nil {
		return err
	}
	if t.assignment, err = newAssignment(rows.Rows, clusters); err != nil {
		return err
	}
	if g.exact() {
		t.steps, err = sortSteps(rows)
	}
	if err == nil {
		t.solver, err = openSolver(backend, g, rows)
	}
	if err != nil {
		return errors.Join(err, t.close())
	}
	return nil
}

func (t *trainer) close() error {
	t.bounds.Release()
	if memory.Release(t.steps); t.solver == nil {
		return nil
	}
	return t.run.Close()
}

// defaultRestarts is as many as take a moment.
func (t *trainer) defaultRestarts() int {
	const quickWork, most = 1 << 22, 5
	work := float64(len(t.rows.Values)) * float64(t.cfg.Clusters)
	if !t.exact() {
		terms := 0
		for _, axis := range t.kernel.Axes {
			terms += axis.Rows
		}
		work *= (1 + float64(terms)/64) * defaultRegularization / t.Regularization
	}
	return int(min(max(quickWork/work, 1), most))
}

func (t *trainer) Start(restart int) error {
	ctx := t.ctx
	if restart > 0 { // There is work to save, so the loop must reach its checkpoint.
		ctx = context.WithoutCancel(ctx)
	}
	centres, err := t.seed(ctx, t.cfg.Clusters, t.weights, random.New(t.cfg.Seed, "wasserstein seeds").At(int64(restart)))
	if err == nil && !t.exact() {
		t.balancer = newBalancer(centres.Rows, centres.Cols)
		err = t.withState(t.run.WriteState)
	}
	if err == nil {
		err = t.setCentres(centres)
	}
	if err != nil {
		return err
	}
	return t.assign(ctx, t.assignment)
}

// withState lends use zeros in the shape of the run's state.
func (t *trainer) withState(use func(state []float32) error) error {
	state, err := memory.Bulk[float32](int64(len(t.rows.Values)))
	if err != nil {
		return err
	}
	defer memory.Release(state)
	return use(state)
}

// Step moves the centres, and then the rows.
func (t *trainer) Step(train.Position) (out train.Outcome, err error) {
	var centres *data.Dense
	settled := true
	if shares := t.shares(); t.exact() {
		centres = t.steps.barycentres(t.kernel.Positions, t.Power, t.cfg.Clusters, t.labels, shares)
	} else if centres, settled, err = t.balancer.balance(t.solver, t.labels, shares); err != nil {
		return out, err
	}
	drifts, err := t.move(centres)
	if err != nil {
		return out, err
	}
	before := slices.Clone(t.labels)
	if err := t.reassign(context.WithoutCancel(t.ctx), t.assignment, drifts); err != nil {
		return out, err
	}
	out = train.Outcome{Objective: t.inertia(t.costs, t.weights), Measured: true, Early: !settled}
	if t.exact() {
		out.Converged = slices.Equal(before, t.labels) && !slices.Contains(t.totals(), 0)
		return out, nil
	}
	// A row that has moved gets the state of its new pair.
	p := t.sinkhorn()
	for r, k := range t.labels {
		if k != before[r] {
			p.From, p.To = append(p.From, int32(r)), append(p.To, t.centre(k))
		}
	}
	p.Keep = true
	_, err = t.solve(p)
	return out, err
}

// inertia returns the weighted sum of costs, in the input's units.
func (g *ground) inertia(costs, weights []float64) (total float64) {
	for r, cost := range costs {
		total += weights[r] * cost
	}
	return total * g.unit
}

// totals returns each cluster's weight.
func (t *trainer) totals() []float64 {
	totals := make([]float64, t.centres.Rows)
	for r, k := range t.labels {
		totals[k] += t.weights[r]
	}
	return totals
}

// shares gives each empty cluster one of the rows farthest from their centres,
// and returns each row's part of its cluster's weight.
func (t *trainer) shares() []float64 {
	totals, shares := t.totals(), make([]float64, len(t.labels))
	var empty []int32
	for k, total := range totals {
		if total == 0 {
			empty = append(empty, int32(k))
		}
	}
	if empty != nil {
		far := slices.Clone(t.costs)
		for r, weight := range t.weights {
			if weight == 0 || weight == totals[t.labels[r]] {
				far[r] = 0
			}
		}
		for i, r := range eval.Top(far, len(empty)) {
			if far[r] > 0 {
				t.labels[r] = empty[i]
			}
			if !t.exact() {
				t.balancer.reset(int(empty[i]))
			}
		}
		totals = t.totals()
	}
	for r, weight := range t.weights {
		if weight > 0 {
			shares[r] = weight / totals[t.labels[r]]
		}
	}
	return shares
}

func (t *trainer) Keep() error {
	t.best = t.centres // which a step replaces
	return nil
}

// model labels the rows as a prediction would, and drops the centres that none with weight chose.
func (t *trainer) model(set *data.Set, numbers []int, result *train.Result) (*Model, error) {
	for centres := t.best; ; {
		if err := t.setCentres(centres); err != nil {
			return nil, err
		}
		if err := t.assign(context.WithoutCancel(t.ctx), t.assignment); err != nil {
			return nil, err
		}
		centres = &data.Dense{Cols: centres.Cols}
		for k, total := range t.totals() {
			if total > 0 {
				centres.Rows, centres.Values = centres.Rows+1, append(centres.Values, t.centres.Row(k)...)
			}
		}
		if centres.Rows == t.centres.Rows {
			break
		}
	}
	result.Curve.Points[len(result.Curve.Points)-1].Objective = t.inertia(t.costs, t.weights)
	a := models.Assignment{Clusters: t.centres.Rows, Labels: slices.Repeat([]int32{-1}, set.Rows()), Distances: make([]float32, set.Rows()), Shares: true}
	for i, r := range numbers {
		a.Labels[r], a.Distances[r] = t.labels[i], float32(t.costs[i])
	}
	summary := models.SummarizeClusters(set, a)
	summary.Facts = []models.Fact{{Name: "distance", Text: t.String()}}
	if t.cfg.Restarts > 1 {
		summary.Facts = append(summary.Facts, models.Fact{Name: "restarts", Text: fmt.Sprintf("the best of %d", t.cfg.Restarts)})
	}
	if a.Clusters < t.cfg.Clusters {
		short := fmt.Sprintf("only %d of the %d clusters exist: the rest were empty, as where the input has no more distinct histograms", a.Clusters, t.cfg.Clusters)
		t.cfg.Noticef("%s", short)
		summary.Facts = append(summary.Facts, models.Fact{Name: "clusters", Text: short})
	}
	if blank := set.Rows() - len(numbers); blank > 0 {
		t.cfg.Noticef("%d of the %d rows %s no cluster", blank, set.Rows(), plain.Agree(blank, "has no mass, and joins", "have no mass, and join"))
	}
	return &Model{Fitted: models.NewFitted(result, t.masses(t.centres), summary), ground: t.ground, centres: t.centres}, nil
}
