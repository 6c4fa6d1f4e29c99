package scheduler_test

import (
	"fmt"

	"github.com/gale-stream/gale/nimbus/scheduler"
)

// Both bolts run fastest on the GPU, which has one slot. The model gains more from it, so the model gets it.
func Example() {
	supervisors := []scheduler.Supervisor{
		{Name: "graphics", Class: "gpu", Free: 1},
		{Name: "plain", Class: "cpu", Free: 1},
	}
	job := &scheduler.Job{Components: []scheduler.Component{
		{Name: "parse", Parallelism: 1, PerRoot: 1, Rates: map[string]float64{"cpu": 400, "gpu": 500}},
		{Name: "model", Parallelism: 1, PerRoot: 1, Rates: map[string]float64{"cpu": 100, "gpu": 800}},
	}}

	for _, job.Policy = range []scheduler.Policy{scheduler.Fastest, scheduler.RoundRobin} {
		placement := scheduler.Place(supervisors, job)
		forecast := scheduler.Predict(supervisors, job, placement)
		fmt.Printf("%s: tasks on %v, %.0f roots a second, limited by %s\n",
			job.Policy, placement.Supervisors(), forecast.PerSecond, forecast.Limit.Component)
	}
	// Output:
	// fastest: tasks on [plain graphics], 400 roots a second, limited by parse
	// round-robin: tasks on [graphics plain], 100 roots a second, limited by model
}

func ExamplePlace_obstacle() {
	supervisors := []scheduler.Supervisor{{Name: "plain", Free: 4}}
	job := &scheduler.Job{Components: []scheduler.Component{{Name: "model", Parallelism: 1, Tags: []string{"cuda"}}}}
	fmt.Println(scheduler.Place(supervisors, job).Obstacle)
	// Output:
	// model cannot be placed: no supervisor has the tags it requires (cuda); add one that has them
}
