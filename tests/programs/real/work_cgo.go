// Built with work.go, makes each goroutine call C.
package main

// __attribute__((noinline)) static void in_c(void) { for (volatile int i = 0; i < 2000000; i++); }
import "C"

func init() { extraWork = func() { C.in_c() } }
