// Usage: Cases NAME. Prints a line of JSON once it is in the midst of that case, and stays there.
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;

public class Cases {
    static int state = 1;
    static volatile boolean isWarm;
    static Shape shape = new Shape();

    static int spin(int rounds) {
        int value = state;
        for (int i = 0; i < rounds; i++) value = (value * 75 + 74) % 65537;
        return state = value;
    }

    static void spinForEver() {
        System.out.println("null");
        for (;;) spin(10000);
    }

    static class Shape {
        int sides() { return 0; }
    }

    // To load it undoes the code that took Shape to have no subclass.
    static class Square extends Shape {
        int sides() { return 4; }
    }

    static void report(boolean deoptimizes) throws Exception {
        if (!isWarm) return;
        if (deoptimizes) Class.forName("Cases$Square");
        System.out.println(Arrays.stream(new Throwable().getStackTrace()).skip(1)
            .map(at -> "[\"" + at.getClassName() + "." + at.getMethodName() + "\", \"" + at.getFileName() + "\", "
                       + at.getLineNumber() + "]")
            .collect(Collectors.joining(", ", "[", "]")));
        for (;;) LockSupport.park();
    }

    static int inner(boolean deoptimizes) throws Exception {
        state++;
        report(deoptimizes);
        return shape.sides();
    }

    static int middle(boolean deoptimizes) throws Exception {
        state--;
        return inner(deoptimizes) + shape.sides();
    }

    static int outer(boolean deoptimizes) throws Exception {
        return 1 +
            middle(deoptimizes);
    }

    static void lines(boolean deoptimizes) throws Exception {
        for (int i = 0;; i++) {
            isWarm = i == 50000;
            outer(deoptimizes);
        }
    }

    // The walker is native code that calls back.
    static int descend(int depth) {
        if (depth == 0) spinForEver();
        return 1 + (depth % 40 == 0 ? StackWalker.getInstance().walk(frames -> descend(depth - 1)) : descend(depth - 1));
    }

    public static void even() { spin(200); }
    public static void odd() { spin(200); }

    public static class Even00000 implements Runnable {
        public void run() { for (int i = 0; i < 2000; i++) even(); }
    }

    public static class Odds00000 implements Runnable {
        public void run() { for (int i = 0; i < 2000; i++) odd(); }
    }

    static class Loader extends ClassLoader {
        Class<?> copy(String kind, int number) throws Exception {
            try (InputStream file = Cases.class.getResourceAsStream("Cases$" + kind + "00000.class")) {
                byte[] bytes = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1)
                    .replace(kind + "00000", kind + (10000 + number % 90000)).getBytes(StandardCharsets.ISO_8859_1);
                return defineClass(null, bytes, 0, bytes.length);
            }
        }
    }

    // Classes of one shape are made, compiled and unloaded, so that their addresses are reused.
    static void churn() throws Exception {
        for (int i = 0;; i++) {
            ((Runnable) new Loader().copy(i % 2 == 0 ? "Even" : "Odds", i).getConstructor().newInstance()).run();
            if (i % 15 == 0) System.gc();
            if (i == 7) System.out.println("null");
        }
    }

    // To test a class for an interface, and to compare texts, compiled code pushes registers inside its frame.
    static void sort() {
        String[] words = new String[20000];
        for (int round = 0;; round++) {
            for (int i = 0; i < words.length; i++) words[i] = Integer.toString(spin(1));
            Arrays.sort(words);
            if (round == 20) System.out.println("null");
        }
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "lines": lines(false); break;
            case "deoptimized": lines(true); break;
            case "deep": descend(2000); break;
            case "sort": sort(); break;
            case "brief": for (int i = 0; i < 5000; i++) spin(10000); break;
            case "churn": churn(); break;
            case "threads": new Thread(Cases::spinForEver, "a spinner with a long name \u03a9").start(); break;
        }
    }
}
