// A web server whose handlers queue on a mutex, beside a pool that has nothing to do.
// It prints its port. On a line of input it prints Go's own dump of its goroutines,
// and writes Go's own profile of them to the file that an argument names.
package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/pprof"
	"sync"
	"time"
)

var cacheLock sync.Mutex

//go:noinline
func lookupUser() {
	cacheLock.Lock()
	defer cacheLock.Unlock()
	time.Sleep(5 * time.Millisecond)
}

func handle(writer http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/hang" {
		cacheLock.Lock()
	}
	lookupUser()
	fmt.Fprintln(writer, "found")
}

//go:noinline
func idleWorker(jobs chan int) {
	<-jobs
}

func main() {
	jobs := make(chan int)
	for i := 0; i < 300; i++ {
		go idleWorker(jobs)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.HandlerFunc(handle))
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	bufio.NewReader(os.Stdin).ReadString('\n')
	if len(os.Args) > 1 {
		file, _ := os.Create(os.Args[1])
		pprof.Lookup("goroutine").WriteTo(file, 0)
	}
	pprof.Lookup("goroutine").WriteTo(os.Stdout, 2)
}
