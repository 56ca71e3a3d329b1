# Usage: tclsh work.tcl ROUNDS, beside extension.so.
load ./extension.so
for {set round 0} {$round < [lindex $argv 0]} {incr round} {
	spin {lsort [lmap n [lrepeat 3000 7] {format %x [expr {int(rand() * $n ** 9)}]}]}
}
