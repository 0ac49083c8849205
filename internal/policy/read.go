package policy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

var errTooLarge = errors.New("too large")

// Read returns a policy file, or the *.hcl files of a folder in name order. It
// follows symbolic links and skips names that start with a dot, which is what a
// Kubernetes ConfigMap mount needs.
func Read(path string) ([]Source, error) {
	names, err := policyFiles(path)
	if err != nil {
		return nil, fmt.Errorf("read policy: %w", err)
	}
	sources := make([]Source, len(names))
	room := maxSourceBytes
	for i, name := range names {
		data, err := readAtMost(name, room)
		if errors.Is(err, errTooLarge) {
			return nil, policyTooLarge(name)
		}
		if err != nil {
			return nil, fmt.Errorf("read policy: %w", err)
		}
		room -= len(data)
		sources[i] = Source{Name: name, Data: data}
	}
	return sources, nil
}

func policyTooLarge(name string) Problems {
	return Problems{{Position{File: name}, "the policy is larger than the limit of " + formatSize(maxSourceBytes)}}
}

func policyFiles(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || filepath.Ext(entry.Name()) != ".hcl" {
			continue
		}
		name := filepath.Join(path, entry.Name())
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		// Most likely the wrong folder, and an empty policy would guard nothing.
		return nil, fmt.Errorf("folder %s has no .hcl files", path)
	}
	return names, nil
}

func readAtMost(name string, limit int) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, errTooLarge
	}
	return data, err
}
