package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// disk is kfake's data directory, or "" for none. Two of kfake's habits would lose messages there:
//
//   - It compacts by deleting a partition's segments and then writing them again. So they are backed up first,
//     as hard links, and a backup that a crash left behind is restored.
//   - A partition with no record left restarts at offset 0, below its readers' checkpoints. So its end is noted
//     before anything is removed, and an empty batch at that offset stands in for the records.
type disk string

// partitionDir holds OFFSET.dat, which is record batches as on the wire, and OFFSET.idx for each segment.
type partitionDir struct {
	path  string
	topic string
	index int32
}

const (
	endFile       = "end"
	backupDir     = "backup"
	partialSuffix = ".partial"
)

func (d disk) partitions() []partitionDir {
	if d == "" {
		return nil
	}
	root := filepath.Join(string(d), "partitions")
	entries, _ := os.ReadDir(root) // there is none before the first record
	var partitions []partitionDir
	for _, entry := range entries {
		dash := strings.LastIndexByte(entry.Name(), '-')
		topic, _ := url.PathUnescape(entry.Name()[:max(dash, 0)])
		if index, err := strconv.ParseInt(entry.Name()[dash+1:], 10, 32); err == nil && entry.IsDir() {
			partitions = append(partitions, partitionDir{filepath.Join(root, entry.Name()), topic, int32(index)})
		}
	}
	return partitions
}

// recover runs before kfake reads the directory.
func (d disk) recover() error {
	for _, p := range d.partitions() {
		if err := p.restoreBackup(); err != nil {
			return err
		}
		if err := p.restoreEnd(); err != nil {
			return err
		}
	}
	return nil
}

func (p partitionDir) file(name string) string { return filepath.Join(p.path, name) }

// eachSegmentFile treats a file that has gone, with its topic or by a trim, as done.
func eachSegmentFile(dir string, do func(name string) error) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unlessGone(err)
	}
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext == ".dat" || ext == ".idx" {
			if err := unlessGone(do(entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func linkSegments(from, to string) error {
	return eachSegmentFile(from, func(name string) error { return os.Link(filepath.Join(from, name), filepath.Join(to, name)) })
}

func (p partitionDir) backUp() error {
	partial := p.file(backupDir + partialSuffix)
	if err := os.Mkdir(partial, 0o700); err != nil {
		return unlessGone(err)
	}
	if err := linkSegments(p.path, partial); err != nil {
		return err
	}
	return unlessGone(os.Rename(partial, p.file(backupDir)))
}

// dropBackup renames first, so that a crash cannot leave half a backup to be restored.
func (p partitionDir) dropBackup() error {
	partial := p.file(backupDir + partialSuffix)
	if err := unlessGone(os.Rename(p.file(backupDir), partial)); err != nil {
		return err
	}
	return os.RemoveAll(partial)
}

func (p partitionDir) restoreBackup() error {
	if _, err := os.Stat(p.file(backupDir)); err == nil {
		if err := eachSegmentFile(p.path, func(name string) error { return os.Remove(p.file(name)) }); err != nil {
			return err
		}
		if err := linkSegments(p.file(backupDir), p.path); err != nil {
			return err
		}
	}
	return p.dropBackup()
}

func (p partitionDir) markedEnd() int64 {
	text, _ := os.ReadFile(p.file(endFile))
	end, _ := strconv.ParseInt(string(text), 10, 64)
	return end
}

func (p partitionDir) markEnd(end int64) error {
	if end <= p.markedEnd() {
		return nil
	}
	partial := p.file(endFile + partialSuffix)
	if err := os.WriteFile(partial, strconv.AppendInt(nil, end, 10), 0o600); err != nil {
		return unlessGone(err)
	}
	return unlessGone(os.Rename(partial, p.file(endFile)))
}

func (p partitionDir) restoreEnd() error {
	end := p.markedEnd()
	if end <= 0 {
		return nil
	}
	// A segment at or after the end may be one whose first write was cut short, so only an older one will do.
	covered := false
	err := eachSegmentFile(p.path, func(name string) error {
		base, err := strconv.ParseInt(strings.TrimSuffix(name, ".dat"), 10, 64)
		covered = covered || err == nil && base < end
		return nil
	})
	if err != nil || covered {
		return err
	}
	return os.WriteFile(p.file(fmt.Sprint(end-1, ".dat")), emptyBatch(end-1), 0o600)
}

func emptyBatch(offset int64) []byte {
	const lengthEnd, checksumEnd = 12, 21
	header := kmsg.RecordBatch{FirstOffset: offset, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	batch := header.AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[checksumEnd-4:], crc32.Checksum(batch[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}
