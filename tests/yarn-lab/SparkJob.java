import java.util.Collections;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * A Spark job of TASKS tasks that each sleep for SECONDS. With no tasks it holds its executors idle, as a shell does.
 * Two more arguments give the {@link Trouble} of the driver and of each task.
 */
public class SparkJob {
  public static void main(String[] args) throws Exception {
    int tasks = Integer.parseInt(args[0]);
    long millis = Long.parseLong(args[1]) * 1000;
    String taskTrouble = args[3];
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      Trouble.cause(args[2]);
      if (tasks == 0) Thread.sleep(millis);
      else spark.parallelize(Collections.nCopies(tasks, millis), tasks).foreach(pause -> {
        Trouble.cause(taskTrouble);
        Thread.sleep(pause);
      });
    }
  }
}
