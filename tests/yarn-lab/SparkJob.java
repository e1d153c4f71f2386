import java.util.Collections;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** A Spark job of TASKS tasks that each sleep for SECONDS. With no tasks it holds its executors idle, as a shell does. */
public class SparkJob {
  public static void main(String[] args) throws Exception {
    int tasks = Integer.parseInt(args[0]);
    long millis = Long.parseLong(args[1]) * 1000;
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      if (tasks == 0) Thread.sleep(millis);
      else spark.parallelize(Collections.nCopies(tasks, millis), tasks).foreach(pause -> Thread.sleep(pause));
    }
  }
}
