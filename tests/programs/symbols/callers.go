// Prints what the runtime says of addresses all over its own code, each as a distance before main.main.
package main

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"runtime"
)

func main() {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	end := reflect.ValueOf(main).Pointer()
	for pc := end; runtime.FuncForPC(pc) != nil; pc -= 97 {
		function := runtime.FuncForPC(pc) // the innermost inlined one
		if file, line := function.FileLine(pc); line > 0 {
			fmt.Fprintf(out, "%d\t%s\t%s:%d\n", end-pc, function.Name(), file, line)
		}
	}
}
