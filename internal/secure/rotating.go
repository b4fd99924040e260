package secure

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// LookInterval is how often files are read again. It is also how long one must
// have been left alone, to be taken as whole.
const LookInterval = time.Second

// rotating is a value that follows its files. They are looked at when it is used, so it needs no closing.
type rotating[T any] struct {
	files []string
	load  func() (T, error)
	log   *slog.Logger

	mu       sync.Mutex
	value    T
	lookedAt time.Time
	// tried is what the files held at the last load, good or bad, and seen what they held at the last look.
	tried, seen contents
}

type contents [sha256.Size]byte

// Rotating returns a function that gives what load makes of the files, as they are by then.
// After the first time, files that load refuses are logged once, and leave the value as it was.
func Rotating[T any](log *slog.Logger, load func() (T, error), files ...string) (current func() T, err error) {
	r := &rotating[T]{files: slices.DeleteFunc(files, func(file string) bool { return file == "" }), load: load, log: log, lookedAt: time.Now()}
	r.tried, _ = r.read()
	if r.value, err = load(); err != nil {
		return nil, err
	}
	return r.current, nil
}

func (r *rotating[T]) current() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.lookedAt) >= LookInterval {
		r.look()
		r.lookedAt = time.Now()
	}
	return r.value
}

func (r *rotating[T]) look() {
	now, written := r.read()
	// The second test is for a file system whose clock is ahead.
	settled := time.Since(written) >= LookInterval || now == r.seen
	if r.seen = now; now == r.tried || !settled {
		return
	}
	value, err := r.load()
	if after, _ := r.read(); after != now {
		return
	}
	if r.tried = now; err != nil {
		r.log.Warn("changed files cannot be used, so what they held before stays in use", "files", r.files, "error", err)
		return
	}
	r.value = value
	r.log.Info("changed files have been read again", "files", r.files)
}

// read returns what the files hold, and when the last of them was written.
func (r *rotating[T]) read() (_ contents, written time.Time) {
	all := sha256.New()
	for _, file := range r.files {
		info, err := os.Stat(file)
		if err == nil && !info.Mode().IsRegular() {
			continue // a pipe can be read only once
		}
		text, err := readText(file)
		fmt.Fprintln(all, len(text), text, err)
		if info != nil && info.ModTime().After(written) {
			written = info.ModTime()
		}
	}
	return contents(all.Sum(nil)), written
}
