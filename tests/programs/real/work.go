// Usage: work ROUNDS. Goroutines that allocate, grow their stacks, wait and get preempted.
package main

import (
	"crypto/sha256"
	"os"
	"sort"
	"strconv"
	"sync"
	"time"
)

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

var extraWork = func() {}

func work(group *sync.WaitGroup) {
	defer group.Done()
	grow(15)
	names := make([]string, 3000)
	for i := range names {
		names[i] = strconv.FormatInt(time.Now().UnixNano()*7919%100003, 10)
	}
	sort.Strings(names)
	sha256.Sum256(make([]byte, 200000))
	extraWork()
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	for ; rounds > 0; rounds-- {
		var group sync.WaitGroup
		for i := 0; i < 4; i++ {
			group.Add(1)
			go work(&group)
		}
		group.Wait()
	}
}
