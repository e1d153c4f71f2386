import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * A MapReduce job with no input, whose maps each sleep for `sleep.seconds`, after the {@link Trouble} in `sleep.trouble`.
 * It takes -DKEY=VALUE options.
 */
public class SleepJob {
  public static void main(String[] args) throws Exception {
    Job job = Job.getInstance(new GenericOptionsParser(new Configuration(), args).getConfiguration());
    job.setInputFormatClass(NoInput.class);
    job.setMapperClass(Sleeper.class);
    job.setOutputFormatClass(NullOutputFormat.class);
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }

  public static class Sleeper extends Mapper<LongWritable, Text, LongWritable, Text> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      try {
        Trouble.cause(context.getConfiguration().get("sleep.trouble"));
      } catch (Exception error) {
        throw new IOException(error);
      }
      for (int second = 0; second < context.getConfiguration().getInt("sleep.seconds", 0); second++) {
        context.progress();
        Thread.sleep(1000);
      }
    }
  }

  public static class EmptySplit extends InputSplit implements Writable {
    public long getLength() { return 0; }
    public String[] getLocations() { return new String[0]; }
    public void write(DataOutput out) {}
    public void readFields(DataInput in) {}
  }

  public static class NoInput extends InputFormat<LongWritable, Text> {
    public List<InputSplit> getSplits(JobContext job) {
      return new ArrayList<>(Collections.nCopies(job.getConfiguration().getInt("mapreduce.job.maps", 1), new EmptySplit()));
    }

    public RecordReader<LongWritable, Text> createRecordReader(InputSplit split, TaskAttemptContext context) {
      return new RecordReader<LongWritable, Text>() {
        public void initialize(InputSplit split, TaskAttemptContext context) {}
        public boolean nextKeyValue() { return false; }
        public LongWritable getCurrentKey() { return null; }
        public Text getCurrentValue() { return null; }
        public float getProgress() { return 0; }
        public void close() {}
      };
    }
  }
}
