// Package mpi joins the processes that mpirun or srun has started. It needs the
// build tag mpi and Open MPI; docs/scale.md describes it.
package mpi

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/gpufit/gpufit/group"
)

// ErrNotBuilt is Join's error in a program built without the tag mpi.
var ErrNotBuilt = errors.New("this build has no MPI; `make mpi` writes one that has")

// launchers name the variables in which Open MPI's mpirun, MPICH's and Slurm's
// srun give the number of processes and this one's rank. A batch script, which
// runs once, has SLURM_NTASKS and none of these.
var launchers = [][2]string{
	{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
	{"PMI_SIZE", "PMI_RANK"},
	{"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
}

// Launched returns what a launcher has told this process: 0 and 1 where none has.
func Launched() (rank, size int) {
	for _, names := range launchers {
		if size, err := strconv.Atoi(os.Getenv(names[0])); err == nil && size > 0 {
			rank, _ = strconv.Atoi(os.Getenv(names[1]))
			return rank, size
		}
	}
	return 0, 1
}

// Job is this process's place among the ranks.
type Job struct {
	*group.Group
	// Local numbers the ranks of this machine from 0, and Locals counts them.
	Local, Locals int
	// Sharers counts the ranks of this machine, this one included, that may run on the same processors.
	Sharers int
}

// Join starts MPI, once in a process. End the process with Leave or Abort.
func Join() (*Job, error) {
	// Open MPI would end the process with a message that names no cause.
	if built && os.Getenv("SLURM_STEP_NUM_TASKS") != "" && os.Getenv("PMIX_RANK")+os.Getenv("PMI_RANK")+os.Getenv("OMPI_COMM_WORLD_RANK") == "" {
		return nil, errors.New("srun has not connected them: give it --mpi=pmix, or set MpiDefault=pmix in slurm.conf")
	}
	transport, machine, err := start()
	if err != nil {
		return nil, err
	}
	if _, size := Launched(); transport.Size() != size {
		return nil, fmt.Errorf("%d processes were started, but MPI joined %d: use Open MPI's own mpirun, or srun --mpi=pmix", size, transport.Size())
	}
	job := &Job{Group: group.New(transport), Local: machine.Rank(), Locals: machine.Size()}
	processors, err := group.Gather(group.New(machine), "processors", []byte(affinity()))
	for _, theirs := range processors {
		if string(theirs) == string(processors[job.Local]) {
			job.Sharers++
		}
	}
	return job, err
}

// Leave waits for every rank to finish, and stops MPI.
func (j *Job) Leave() error {
	if _, err := j.Numbers("the end of the job", 0); err != nil {
		return err
	}
	return finalize()
}

// Abort ends every rank, with the given exit code.
func (j *Job) Abort(code int) { abort(code) }
