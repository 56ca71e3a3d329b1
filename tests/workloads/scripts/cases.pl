# Runs the case that is named until killed, after it has printed a line.
use List::Util "first";
$| = 1;

sub ready { print "\"ready\"\n" }
sub spin { my $rounds = shift; $rounds-- while $rounds }

# Each entry of `caller` has a sub, and the place in its caller.
sub say_own_stack {
    my @stack;
    for (my $depth = 0; my @call = caller $depth; $depth++) {
        unshift @stack, sprintf '["%s", "%s", %d]', (caller $depth + 1)[3] // "(main)", @call[1, 2];
    }
    print "[", join(", ", @stack), "]\n";
}

package Some::Class {
    sub wait {
        main::say_own_stack(); sleep 1000;
    }
}

sub lines {
    eval "#line 1 made.pl\nsub long {\n" . "my \$x = 1;\n\n" x 300 . "shift->();\n}";
    long(sub {
        my @sorted = sort { Some::Class->wait } 1, 2;
    });
}

sub descend {
    my $depth = shift;
    ready(), spin(-1) unless $depth;
    return $depth % 40 ? descend($depth - 1) : first { descend($depth - 1) } 1;
}

sub deep { descend(2000) }
sub even { spin(3000) }
sub odd { spin(3000) }

sub churn {
    ready();
    for (my $number = 0;; $number++) {
        eval "#line 1 made_$number\nsub made_$number { " . qw(even odd)[$number % 2] . "() }";
        &{"made_$number"}() for 0 .. int($number % 7 / 6) * 100;
        delete $main::{"made_$number"};
    }
}

sub wait { sleep 1000 }

sub threads {
    require threads;
    threads->create(\&wait);
    threads->create(sub { ready(); spin(-1) });
    sleep 1000;
}

sub child { spin(10**7) }
sub fork { CORE::fork ? CORE::wait : child() }

&{$ARGV[0]}();
