package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gale-stream/gale/internal/base/atomicfile"
	"github.com/gale-stream/gale/internal/base/wait"
)

const (
	// reserve is the least free space with which a disk does not count as full.
	reserve = 16 << 20
	// mendDelay is how long the store is off before a restart. JetStream takes 2 s to turn itself off. The delay doubles,
	// up to maxMendDelay, while restarts do not hold for that long, since each drops the server's clients.
	mendDelay, maxMendDelay = 3 * time.Second, time.Minute
)

// The troubles of a disk. Anyone may read them at /readyz.
var (
	errDiskFull = fmt.Errorf("the node's disk is full; free at least %d MiB on it", reserve>>20)
	errStoreOff = errors.New("the node's store is off after a failed write; it restarts once the disk can be written to")
)

// room returns errDiskFull, or nil.
func (d *Daemon) room() error {
	if space := d.system.Space(d.cfg.Dir); space.Total > 0 && space.Free < reserve {
		return errDiskFull
	}
	return nil
}

// diskTrouble returns why the node cannot store anything, or nil.
func (d *Daemon) diskTrouble() error {
	err := d.room()
	if err == nil && d.storeOff.Load() {
		return errStoreOff
	}
	return err
}

// watchDisk tells all nodes whether this one can store, and brings its store back after a failed write.
func (d *Daemon) watchDisk(ctx context.Context) {
	worked, restarted, delay := time.Now(), time.Time{}, mendDelay
	for wait.For(ctx, period) {
		if err := d.room(); err != nil {
			d.warn("the node stores nothing", err)
		}
		var fault error
		if d.broker != nil {
			fault = d.storeFault()
		}
		d.storeOff.Store(fault != nil)
		d.announceCondition()
		switch {
		case fault == nil:
			worked = time.Now()
			if worked.Sub(restarted) > maxMendDelay {
				delay = mendDelay
			}
		case time.Since(worked) > delay && d.room() == nil:
			if err := d.mendStore(fault); err != nil {
				d.warn("the store cannot restart yet", err)
			} else {
				restarted, delay = time.Now(), min(2*delay, maxMendDelay)
			}
			worked = time.Now()
		}
	}
}

func (d *Daemon) storeFault() error {
	defer d.holdBroker()()
	return d.broker.StoreFault()
}

// mendStore restarts the NATS server, whose clients move to another or wait. It first tries a write, since free
// space says nothing of quotas, or of a disk that has failed.
func (d *Daemon) mendStore(fault error) error {
	path := filepath.Join(d.cfg.Dir, probeFile)
	probe, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := atomicfile.Save(probe, path, make([]byte, reserve/4)); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	d.log.Warn("the disk can be written to, so the NATS server restarts to bring the store back", "fault", fault)
	defer d.holdBroker()()
	return d.broker.Restart(d.brokerOptions())
}

// outlast returns an error, unless it is that of a full disk. That is only logged, for the caller to try again.
func (d *Daemon) outlast(err error) error {
	if !atomicfile.IsFull(err) {
		return err
	}
	d.warn("the node's files are not up to date", err)
	return nil
}
