// Computes, allocates and contends for a lock, for a second.
public class Busy {
    static final Object lock = new Object();
    static volatile Object kept;
    static volatile long sum;

    static void compute() {
        long value = sum;
        for (int i = 0; i < 20_000_000; i++)
            value = value * 31 + i;
        sum = value;
    }

    static void allocate() {
        for (int i = 0; i < 2000; i++)
            kept = new byte[1000];
    }

    static void work() {
        for (int round = 0; round < 15; round++) {
            synchronized (lock) {
                compute();
            }
            allocate();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread other = new Thread(Busy::work, "w\u00f6rker");
        synchronized (lock) {
            other.start();
            while (other.getState() != Thread.State.BLOCKED)
                Thread.sleep(1);
            Thread.sleep(100);
        }
        work();
        other.join();
    }
}
