// Usage: java Work.java ROUNDS. Run from source, so that the compiler is part of the load.
import java.util.stream.Collectors;
import java.util.stream.IntStream;

public class Work {
    public static void main(String[] arguments) {
        long size = 0;
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--)
            size += IntStream.range(0, 20000).mapToObj(n -> "row" + n * 7919 % 3001).sorted()
                .collect(Collectors.groupingBy(name -> name.replaceAll("[0-4]", ""))).size();
        System.out.println(size);
    }
}
