import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.databind.node.*;
import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.net.DNSToSwitchMapping;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;

/**
 * Runs each script on standard input, and prints it with what YARN has decided at each step.
 *
 * <p>Some decisions follow the hash of a host, a queue, a request or a container. So a script is run RUNS times, each with other
 * hashes, and is cut before the first step at which two runs differ. It is left out if its mechanism has not come into
 * play by then.
 */
public class Sequence {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final String GROUPS = "ann=etl,ops;bob=web;cy=none,web,etl;d.e=ops,etl";

  /** The second number of a node's address is its rack. */
  public static class Racks implements DNSToSwitchMapping {
    public List<String> resolve(List<String> hosts) {
      return hosts.stream().map(host -> "/rack" + host.split("\\.")[1]).toList();
    }

    public void reloadCachedMappings() {}

    public void reloadCachedMappings(List<String> hosts) {}
  }

  private final JsonNode script;
  private final Stepped rm;
  private final SteppedClock clock;
  private final Random random;
  private final List<RMNode> nodes = new ArrayList<>();
  /** `null` for an app that was rejected. */
  private final List<SteppedMaster> masters = new ArrayList<>();
  private final Map<ApplicationId, Integer> appNumbers = new HashMap<>();
  private final Map<Integer, String> nodeContents = new HashMap<>();
  /** What changed at each step. */
  private final List<String> changes = new ArrayList<>();
  private int firstExercised = Integer.MAX_VALUE;

  private Sequence(JsonNode script, Stepped rm, SteppedClock clock, Random random) {
    this.script = script;
    this.rm = rm;
    this.clock = clock;
    this.random = random;
  }

  public static void main(String[] args) throws Exception {
    MappingIterator<ObjectNode> scripts = JSON.readerFor(ObjectNode.class).readValues(System.in);
    while (scripts.hasNext()) {
      ObjectNode script = scripts.next();
      Sequence first = run(Path.of(args[0]), script, 0);
      int agreed = first.changes.size();
      for (int run = 1; run < Integer.parseInt(args[1]) && first.firstExercised < agreed; run++) {
        int mismatch = Arrays.mismatch(first.changes.toArray(), run(Path.of(args[0]), script, run).changes.toArray());
        if (mismatch >= 0) agreed = Math.min(agreed, mismatch);
      }
      ArrayNode steps = script.withArray("steps");
      boolean isKept = first.firstExercised < agreed;
      System.err.println(script.get("name").asText() + ": " + (isKept ? "kept " + agreed + " of " + steps.size() + " steps" : "left out"));
      while (steps.size() > agreed) steps.remove(agreed);
      if (isKept) System.out.println(JSON.writeValueAsString(script.putPOJO("yarn", first.changes.subList(0, agreed))));
    }
    Runtime.getRuntime().halt(0);
  }

  private static Sequence run(Path dir, JsonNode given, int run) throws Exception {
    Random random = new Random(run * 0x9E3779B97F4A7C15L);
    String suffix = "z" + random.nextInt(1000);
    JsonNode script = JSON.readTree(given.toString().replaceAll("\\b(q[abc]+)\\b", "$1" + suffix));
    SteppedClock clock = new SteppedClock(random);
    try (Stepped rm = new Stepped(settings(dir, script), clock, 1_000_000 + random.nextInt(1_000_000))) {
      Sequence sequence = new Sequence(script, rm, clock, random);
      sequence.addNodes();
      clock.drive(rm);
      for (JsonNode step : script.get("steps")) {
        if (!sequence.take(step)) break;
      }
      sequence.changes.replaceAll(change -> change.replace(suffix, ""));
      return sequence;
    }
  }

  private static YarnConfiguration settings(Path dir, JsonNode script) throws Exception {
    YarnConfiguration conf = Stepped.settings(dir, script.get("allocations").textValue());
    conf.set("net.topology.node.switch.mapping.impl", Racks.class.getName());
    conf.set("hadoop.user.group.static.mapping.overrides", GROUPS);
    conf.set(YarnConfiguration.FS_NODE_LABELS_STORE_ROOT_DIR, dir.resolve("labels").toUri().toString());
    script.get("settings").fields().forEachRemaining(it -> conf.set(it.getKey(), it.getValue().asText()));
    return conf;
  }

  private void addNodes() throws Exception {
    for (Map.Entry<String, JsonNode> label : (Iterable<Map.Entry<String, JsonNode>>) script.get("exclusive")::fields) {
      rm.getRMContext().getNodeLabelManager().addToCluserNodeLabels(List.of(NodeLabel.newInstance(label.getKey(), label.getValue().asBoolean())));
    }
    for (JsonNode node : script.get("nodes")) {
      String host = "127." + (1 + node.get("rack").asInt()) + "." + random.nextInt(256) + "." + (1 + nodes.size());
      nodes.add(rm.addNode(host, size(node), node.get("label").asText()));
    }
  }

  private static Resource size(JsonNode given) {
    return Resource.newInstance(given.get("mb").asInt(), given.get("vcores").asInt());
  }

  /**
   * Returns false, and records nothing, if the step has ended a master or overfilled a node. A master's next attempt is no
   * part of a script. Lazy preemption within a queue overfills a node, because YARN omits the kill.
   */
  private boolean take(JsonNode step) throws Exception {
    StringJoiner changed = new StringJoiner("; ");
    long containersBefore = containerCount();
    JsonNode given = step.elements().next();
    switch (step.fieldNames().next()) {
      case "submit" -> changed.add("app " + masters.size() + ": " + submit(given));
      case "ask" -> ask(given);
      case "heartbeat" -> rm.heartbeat(nodes.get(given.asInt()));
      case "end" -> end(schedulerNode(given.get("node").asInt()), given.get("position").asInt());
      case "wait_ms" -> clock.advance(given.asLong());
      default -> throw new IllegalArgumentException(step.toString());
    }
    List<SteppedMaster> admitted = masters.stream().filter(Objects::nonNull).toList();
    if (admitted.stream().anyMatch(master -> master.app.getAppAttempts().size() > 1 || master.app.isAppInCompletedStates())) return false;
    if (nodes.stream().anyMatch(node -> rm.getResourceScheduler().getSchedulerNode(node.getNodeID()).getUnallocatedResource().getMemorySize() < 0)) return false;
    admitted.forEach(SteppedMaster::heartbeat);
    for (int number = 0; number < nodes.size(); number++) {
      String contents = describe(schedulerNode(number));
      if (!contents.equals(Objects.requireNonNullElse(nodeContents.put(number, contents), ""))) changed.add("node " + number + ": " + contents);
    }
    boolean isExercised = switch (script.get("mechanism").asText()) {
      case "delay" -> admitted.stream().anyMatch(master -> master.hasMissedHost);
      case "reservation" -> changed.toString().contains("reserved");
      case "preemption", "intraqueue" -> step.has("wait_ms") && containerCount() < containersBefore || changed.toString().contains("killable");
      case "labels" -> step.has("heartbeat") && changed.length() > 0 && !schedulerNode(given.asInt()).getPartition().isEmpty();
      default -> true;
    };
    if (isExercised) firstExercised = Math.min(firstExercised, changes.size());
    return changes.add(changed.toString());
  }

  private String submit(JsonNode given) throws Exception {
    String label = given.path("label").asText();
    ApplicationSubmissionContext job = rm.newJob(given.get("queue").asText(), given.path("master_mb").asInt());
    job.setApplicationName(given.path("name").asText("job"));
    job.setPriority(Priority.newInstance(given.path("priority").asInt()));
    job.setNodeLabelExpression(label);
    appNumbers.put(job.getApplicationId(), masters.size());
    RMApp app;
    try {
      app = rm.submit(given.get("user").asText(), job);
    } catch (java.lang.reflect.UndeclaredThrowableException | YarnException rejected) {
      app = null;
    }
    boolean isAdmitted = app != null && !app.isAppInCompletedStates();
    masters.add(isAdmitted ? new SteppedMaster(rm, app, label, random.nextInt()) : null);
    if (!isAdmitted) return "rejected";
    return rm.getResourceScheduler() instanceof CapacityScheduler capacity ? capacity.getQueue(app.getQueue()).getQueuePath() : app.getQueue();
  }

  private void ask(JsonNode given) {
    List<String> hosts = new ArrayList<>();
    given.get("hosts").forEach(number -> hosts.add(nodes.get(number.asInt()).getHostName()));
    SteppedMaster.Spread spread = SteppedMaster.Spread.valueOf(given.get("spread").asText().toUpperCase());
    SteppedMaster master = masters.get(given.get("app").asInt());
    if (master != null) master.ask(new SteppedMaster.Task(given.get("priority").asInt(), size(given), hosts, spread), given.get("count").asInt());
  }

  /** Ends one of the node's workers that is not being preempted. They are counted by app, by priority and by age. */
  private void end(SchedulerNode node, int position) throws Exception {
    List<RMContainer> workers = new ArrayList<>();
    for (RMContainer container : node.getCopiedListOfRunningContainers()) {
      if (!container.isAMContainer() && stage(node, container).isEmpty()) workers.add(container);
    }
    workers.sort(Comparator.comparing(this::request).thenComparing(RMContainer::getContainerId));
    if (!workers.isEmpty()) rm.finish(workers.get(position % workers.size()));
  }

  private SchedulerNode schedulerNode(int number) {
    return rm.getResourceScheduler().getSchedulerNode(nodes.get(number).getNodeID());
  }

  private long containerCount() {
    return rm.getResourceScheduler().getRootQueueMetrics().getAllocatedContainers();
  }

  /** A container's app and priority, such as `2/1`. A master's priority is 0. */
  private String request(RMContainer container) {
    return appNumbers.get(container.getApplicationAttemptId().getApplicationId()) + "/" + container.getContainer().getPriority();
  }

  private String stage(SchedulerNode node, RMContainer container) throws Exception {
    if (node instanceof FiCaSchedulerNode own && own.getKillableContainers().containsKey(container.getContainerId())) return " killable";
    return clock.isWarned(node, container) ? " warned" : "";
  }

  /** What a node holds, such as `0/1 x3, 0/1 warned x2, reserved 1/2`. */
  private String describe(SchedulerNode node) throws Exception {
    Map<String, Integer> counts = new TreeMap<>();
    for (RMContainer container : node.getCopiedListOfRunningContainers()) counts.merge(request(container) + stage(node, container), 1, Integer::sum);
    StringJoiner contents = new StringJoiner(", ");
    counts.forEach((kind, count) -> contents.add(kind + " x" + count));
    if (node.getReservedContainer() != null) contents.add("reserved " + request(node.getReservedContainer()));
    return contents.toString();
  }
}
