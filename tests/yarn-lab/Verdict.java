import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.net.NodeBase;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.*;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/**
 * Sets up a ResourceManager, with no port open, from each folder of settings that is named. Prints a line of
 * JSON for each: why it refused, or each queue's guarantee and maximum in MB on ten nodes of 32 GiB and 16 cores.
 */
public class Verdict {
  private static final int NODES = 10, NODE_MB = 32768, NODE_VCORES = 16;

  public static void main(String[] folders) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    ObjectMapper json = new ObjectMapper();
    for (String folder : folders) {
      Map<String, Object> verdict;
      try {
        verdict = Map.of("queues", queues(Path.of(folder)));
      } catch (Exception refusal) {
        Throwable cause = refusal;
        while (cause.getCause() != null) cause = cause.getCause();
        verdict = Map.of("error", cause.toString().replace(folder, ""));
      }
      System.out.println(json.writeValueAsString(verdict));
    }
    Runtime.getRuntime().halt(0);
  }

  private static Map<String, List<Long>> queues(Path folder) throws Exception {
    Thread.currentThread().setContextClassLoader(
        new URLClassLoader(new URL[] {folder.toUri().toURL()}, Verdict.class.getClassLoader()));
    YarnConfiguration conf = new YarnConfiguration();
    if (Files.exists(folder.resolve("fair-scheduler.xml"))) conf.set(YarnConfiguration.RM_SCHEDULER, FairScheduler.class.getName());
    ResourceUtils.resetResourceTypes(conf);
    QueueMetrics.clearQueueMetrics();
    try (ResourceManager rm = new ResourceManager()) {
      rm.init(conf);
      ResourceScheduler scheduler = rm.getResourceScheduler();
      for (int i = 1; i <= NODES; i++) {
        String host = "127.9.0." + i;
        scheduler.handle(new NodeAddedSchedulerEvent(new RMNodeImpl(NodeId.newInstance(host, 1), rm.getRMContext(), host,
            1, 2, new NodeBase(host, "/rack"), Resource.newInstance(NODE_MB, NODE_VCORES), "")));
      }
      Map<String, List<Long>> queues = new TreeMap<>();
      if (scheduler instanceof FairScheduler fair) {
        for (FSQueue queue : fair.getQueueManager().getQueues()) {
          queues.put(queue.getName(), figures(queue.getSteadyFairShare(), queue.getMaxShare()));
        }
      } else {
        add(((CapacityScheduler) scheduler).getRootQueue(), queues);
      }
      return queues;
    }
  }

  private static void add(CSQueue queue, Map<String, List<Long>> queues) {
    queues.put(queue.getQueuePath(), figures(queue.getEffectiveCapacity(""), queue.getEffectiveMaxCapacity("")));
    if (queue.getChildQueues() != null) queue.getChildQueues().forEach(child -> add(child, queues));
  }

  private static List<Long> figures(Resource guarantee, Resource max) {
    return List.of(guarantee.getMemorySize(), Math.min(max.getMemorySize(), (long) NODES * NODE_MB));
  }
}
