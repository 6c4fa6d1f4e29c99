package sched

// InspectNow does for the task what the watchdog's next round would. It takes the task's lock.
func (t *Task) InspectNow() {
	t.Lock()
	defer t.Unlock()
	if !t.Finished() {
		t.InspectAt(t.inspect(0).Add(1))
	}
}
