import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;

/**
 * Runs each case on standard input until allocation stops, under ORDERS orders of heartbeats.
 * Prints those that end with work waiting, and alike every time, with what YARN's queues hold.
 */
public class Settle {
  private static final ObjectMapper JSON = new ObjectMapper();
  /** Long enough for a starved request to earn another reservation. */
  private static final int QUIET_ROUNDS = 40;

  private record Outcome(Map<String, Long> used_mb, long reserved_mb, int containers, int pending) {}

  private final Stepped rm;
  private final int order;
  private final Random random;
  private final List<RMNode> nodes = new ArrayList<>();
  /** Apps that have not asked for their tasks yet, and the heartbeats that each lets pass first. */
  private final Map<RMApp, JsonNode> starting = new LinkedHashMap<>();
  private final Map<RMApp, Integer> delays = new HashMap<>();

  private Settle(Stepped rm, int order) {
    this.rm = rm;
    this.order = order;
    this.random = new Random(order);
  }

  public static void main(String[] args) throws Exception {
    MappingIterator<ObjectNode> cases = JSON.readerFor(ObjectNode.class).readValues(System.in);
    while (cases.hasNext()) {
      ObjectNode next = cases.next();
      YarnConfiguration conf = settings(Path.of(args[0]), next);
      Set<Outcome> outcomes = new HashSet<>();
      for (int order = 0; order < Integer.parseInt(args[1]) && outcomes.size() < 2; order++) {
        try (Stepped rm = new Stepped(new YarnConfiguration(conf))) {
          outcomes.add(new Settle(rm, order).run(next));
        }
      }
      Outcome outcome = outcomes.iterator().next();
      boolean contended = outcome.pending > 0 && outcome.containers > 0;
      System.err.println(next.get("name").asText() + (outcomes.size() > 1 ? ": depends on the order" : contended ? ": kept" : ": not contended"));
      if (outcomes.size() == 1 && contended) {
        ObjectNode answer = next.putObject("yarn");
        answer.putPOJO("used_mb", outcome.used_mb).put("reserved_mb", outcome.reserved_mb);
        answer.put("containers", outcome.containers).put("pending", outcome.pending);
        System.out.println(JSON.writeValueAsString(next));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  private static YarnConfiguration settings(Path dir, JsonNode given) throws Exception {
    YarnConfiguration conf = Stepped.settings(dir, given.path("fair").textValue());
    given.path("site").fields().forEachRemaining(it -> conf.set(it.getKey(), it.getValue().asText()));
    given.path("capacity").fields().forEachRemaining(it -> conf.set("yarn.scheduler.capacity." + it.getKey(), it.getValue().asText()));
    return conf;
  }

  /** A job is [stage, queue, user, master's MB, tasks, MB, vcores]. Each stage waits for the last to settle. */
  private Outcome run(JsonNode given) throws Exception {
    for (int i = 0; i < given.get("nodes").asInt(); i++) {
      nodes.add(rm.addNode(i, Resource.newInstance(given.get("node_mb").asInt(), given.get("node_vcores").asInt())));
    }
    // An idle heartbeat sets the limits that a running cluster would have.
    nodes.forEach(rm::heartbeat);
    int stage = 0;
    for (JsonNode job : given.get("jobs")) {
      if (job.get(0).asInt() > stage) settle();
      stage = job.get(0).asInt();
      RMApp app = rm.submit(job.get(2).asText(), rm.newJob(job.get(1).asText(), job.get(3).asInt()));
      starting.put(app, job);
      delays.put(app, order == 0 ? 0 : order == 1 ? nodes.size() : random.nextInt(nodes.size() + 1));
    }
    return settle();
  }

  /** The first two orders go round the nodes; later ones shuffle them, or draw any node each time. */
  private Outcome settle() {
    Outcome last = null;
    for (int quiet = 0; quiet < QUIET_ROUNDS; quiet++) {
      if (order >= 2) Collections.shuffle(nodes, random);
      for (int i = 0; i < nodes.size(); i++) {
        letMastersAsk();
        boolean updates = order == 0 || i == 0 || order >= 2 && random.nextInt(nodes.size()) == 0;
        if (updates && rm.getResourceScheduler() instanceof FairScheduler fair) fair.update();
        rm.heartbeat(nodes.get(order >= 2 && order % 2 == 1 ? random.nextInt(nodes.size()) : i));
      }
      Outcome now = outcome();
      if (!now.equals(last)) quiet = 0;
      last = now;
    }
    return last;
  }

  private void letMastersAsk() {
    for (RMApp app : List.copyOf(starting.keySet())) {
      if (Stepped.isLaunched(app) && delays.merge(app, -1, Integer::sum) < 0) {
        JsonNode job = starting.remove(app);
        Resource size = Resource.newInstance(job.get(5).asInt(), job.get(6).asInt());
        rm.register(app);
        rm.allocate(app, List.of(ResourceRequest.newInstance(Priority.newInstance(20), "*", size, job.get(4).asInt(), true, "")));
      }
    }
  }

  /** As REST reports it: Capacity counts reservations as used, and Fair does not. */
  private Outcome outcome() {
    Map<String, Long> used = new TreeMap<>();
    if (rm.getResourceScheduler() instanceof FairScheduler fair) {
      fair.getQueueManager().getQueues().forEach(queue -> used.put(queue.getName(), queue.getResourceUsage().getMemorySize()));
    } else {
      collect(((CapacityScheduler) rm.getResourceScheduler()).getRootQueue(), used);
    }
    QueueMetrics root = rm.getResourceScheduler().getRootQueueMetrics();
    return new Outcome(used, root.getReservedMB(), root.getAllocatedContainers(), root.getPendingContainers());
  }

  private static void collect(CSQueue queue, Map<String, Long> used) {
    used.put(queue.getQueuePath(), queue.getUsedResources().getMemorySize());
    if (queue.getChildQueues() != null) queue.getChildQueues().forEach(child -> collect(child, used));
  }
}
