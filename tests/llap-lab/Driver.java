import com.google.gson.*;
import java.io.*;
import java.lang.reflect.*;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.Condition;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.llap.tezplugins.LlapTaskSchedulerService;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.log4j.AppenderSkeleton;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;
import org.apache.log4j.spi.LoggingEvent;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.app.dag.TaskAttempt;
import org.apache.tez.dag.records.*;
import org.apache.tez.serviceplugins.api.TaskAttemptEndReason;
import org.apache.tez.serviceplugins.api.TaskSchedulerContext;

/**
 * Plays a script of JSON lines (see README.md) to Hive's own LlapTaskSchedulerService.
 *
 * <p>The scheduler's loops run unchanged, but in turn on this thread: where one would block, it is thrown out with
 * Idle, and called again later. Its surroundings are proxies, which answer by method name and so fit every release.
 */
public class Driver {
  static final ApplicationId APP = ApplicationId.newInstance(1800000000000L, 1);
  static final String REGISTRY = "org.apache.hadoop.hive.llap.registry.";
  static final Map<String, TaskAttemptEndReason> REASONS = Map.of(
      "rejected", TaskAttemptEndReason.EXECUTOR_BUSY, "unreachable", TaskAttemptEndReason.COMMUNICATION_ERROR,
      "stopped", TaskAttemptEndReason.INTERNAL_PREEMPTION, "failed", TaskAttemptEndReason.APPLICATION_ERROR,
      "killed", TaskAttemptEndReason.OTHER, "lost", TaskAttemptEndReason.NODE_FAILED);
  static final Map<String, String> THREADS = Map.of("nodeEnabledExecutor", "LlapSchedulerNodeEnabler",
      "delayedTaskSchedulerExecutor", "LlapSchedulerDelayedTaskHandler", "schedulerExecutor", "LlapScheduler");
  static long now;

  static class Idle extends Error {}

  interface Answer {
    Object to(Method method, Object[] args) throws Exception;
  }

  static class Node {
    String name, host;
    int port;
    Object instance;
  }

  static class Task {
    String name;
    JsonObject line;
    List<String> hosts;
    Object attempt;
    Node node;
    boolean marked, ended;
  }

  final JsonObject head;
  final LlapTaskSchedulerService scheduler;
  final Map<String, Node> live = new LinkedHashMap<>();
  final Map<String, Task> tasks = new LinkedHashMap<>();
  final Map<ContainerId, Task> placed = new LinkedHashMap<>();
  final Map<Callable<?>, String> loops = new LinkedHashMap<>();
  final List<DelayQueue<?>> alarms = new ArrayList<>();
  final TreeMap<Long, List<Runnable>> agenda = new TreeMap<>();
  final Deque<String> draws = new ArrayDeque<>();
  Object listener;
  int joined, submitted;
  boolean stirred;

  public static void main(String[] args) throws Exception {
    logTo(args.length > 0 ? args[0] : null);
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
    Driver run = null;
    for (String text; (text = in.readLine()) != null; ) {
      if (text.isBlank()) continue;
      JsonObject line = JsonParser.parseString(text).getAsJsonObject();
      if (run != null && line.has("case")) run.finish();
      if (run == null || line.has("case")) run = new Driver(line);
      run.apply(line);
    }
    if (run != null) run.finish();
  }

  Driver(JsonObject head) throws Exception {
    this.head = head;
    now = 0;
    Configuration conf = new Configuration(false);
    if (head.has("set")) head.getAsJsonObject("set").entrySet().forEach(e -> conf.set("hive.llap." + e.getKey(), e.getValue().getAsString()));
    draws.addAll(words(head, "draws"));
    // With these it looks for no ZooKeeper and resolves no name.
    conf.set("hive.llap.daemon.service.hosts", "localhost");
    conf.set("hive.llap.task.scheduler.am.registry", "");
    conf.set("fixed.registry.resolve.host.names", "false");
    Object payload = TezUtils.createUserPayloadFromConf(conf);
    scheduler = new LlapTaskSchedulerService(fake(TaskSchedulerContext.class, (method, args) -> {
      switch (method.getName()) {
        case "getInitialUserPayload": return payload;
        case "getApplicationAttemptId": return ApplicationAttemptId.newInstance(APP, 1);
        case "getCustomClusterIdentifier": return 222212222L;
        case "taskAllocated": assigned((Task) args[1], (Container) args[2]); break;
        case "preemptContainer": preempted(placed.get(args[0])); break;
        case "reportError": fail(args[0].toString()); break;
      }
      return null;
    }), () -> now, false);
    for (Field field : LlapTaskSchedulerService.class.getDeclaredFields()) {
      if (!Modifier.isStatic(field.getModifiers())) tame(field);
    }
    scheduler.initialize();
    Object registry = field(scheduler, "registry").get(scheduler);
    Field inner = field(registry, "registry");
    inner.set(registry, fake(inner.getType(), (method, args) -> {
      if (method.getName().equals("registerStateChangeListener")) listener = args[0];
      return method.getName().equals("getInstances") ? instances() : null;
    }));
    scheduler.start();
  }

  /** Replaces a field that would start a thread, block, or draw a random number. */
  void tame(Field field) throws Exception {
    field.setAccessible(true);
    Class<?> type = field.getType();
    if (type == DelayQueue.class) {
      alarms.add(new DelayQueue<Delayed>() {
        @Override public Delayed take() { return orIdle(poll()); }
        @Override public Delayed poll(long time, TimeUnit unit) { return take(); }
      });
      field.set(scheduler, alarms.get(alarms.size() - 1));
    } else if (BlockingQueue.class.isAssignableFrom(type)) {
      BlockingQueue<?> real = (BlockingQueue<?>) field.get(scheduler);
      field.set(scheduler, fake(type, (m, args) -> {
        stirred |= m.getName().equals("add");
        return m.getName().equals("take") ? orIdle(real.poll()) : m.invoke(real, args);
      }));
    } else if (type == Condition.class) {
      field.set(scheduler, fake(type, (m, args) -> m.getName().equals("await") ? orIdle(null) : null));
    } else if (type == Random.class) {
      field.set(scheduler, new Random(number(head, "seed", 0)) {
        @Override public int nextInt(int bound) { return draw(bound, super.nextInt(bound)); }
      });
    } else if (ExecutorService.class.isAssignableFrom(type)) {
      field.set(scheduler, fake(type, (method, args) -> {
        if (method.getName().equals("submit")) loops.put((Callable<?>) args[0], THREADS.getOrDefault(field.getName(), "LlapSchedulerPreemptTaskHandler"));
        if (!method.getName().equals("schedule")) return fake(method.getReturnType(), (m, a) -> null);
        FutureTask<?> timer = args[0] instanceof Runnable job ? new FutureTask<>(job, null) : new FutureTask<>((Callable<?>) args[0]);
        later(((TimeUnit) args[2]).toMillis((Long) args[1]), timer);
        return fake(ScheduledFuture.class, (m, a) -> m.invoke(timer, a));
      }));
    }
  }

  /** The index that leads to the next node of "draws". Some releases draw among all nodes, others among those with room. */
  int draw(int bound, int otherwise) {
    List<String> names = new ArrayList<>(live.keySet());
    if (bound != names.size()) names.removeIf(name -> !(Boolean) call(nodeInfos().get(name), "canAcceptTask"));
    int index = names.indexOf(draws.peek());
    return index >= 0 && index < bound ? index : otherwise;
  }

  Object instances() throws Exception {
    return fake(registryType("ServiceInstanceSet"), (method, args) -> {
      Map<String, Object> all = new LinkedHashMap<>();
      boolean byHost = method.getName().equals("getByHost");
      live.values().stream().filter(node -> !byHost || node.host.equals(args[0])).forEach(node -> all.put(node.name, node.instance));
      if (method.getName().equals("size")) return all.size();
      if (method.getName().equals("getInstance")) return all.get(args[0]);
      return method.getReturnType() == Map.class ? all : new LinkedHashSet<>(all.values());
    });
  }

  void apply(JsonObject line) throws Exception {
    advance(number(line, "at", now));
    Thread.currentThread().setName("TaskSchedulerEventHandlerThread");
    if (line.has("probe")) probe();
    if (line.has("node")) join(line);
    if (line.has("lose")) lose(line);
    if (line.has("task")) submit(line);
    if (line.has("end")) end(Objects.requireNonNull(tasks.get(line.get("end").getAsString()), line + ": no such task"), line.get("outcome").getAsString());
  }

  /** Runs the scheduler at this instant, and at each later one before UNTIL at which something falls due. */
  void advance(long until) throws Exception {
    if (until < now) throw new IllegalArgumentException("time goes back to " + until);
    while (now < until) {
      settle();
      long next = agenda.isEmpty() ? until : Math.min(until, agenda.firstKey());
      for (DelayQueue<?> queue : alarms) {
        if (!queue.isEmpty()) next = Math.min(next, now + Math.max(1, queue.peek().getDelay(TimeUnit.MILLISECONDS)));
      }
      now = next;
    }
  }

  void settle() throws Exception {
    do {
      stirred = false;
      Thread.currentThread().setName("TaskSchedulerEventHandlerThread");
      Optional.ofNullable(agenda.remove(now)).ifPresent(due -> due.forEach(Runnable::run));
      for (Map.Entry<Callable<?>, String> loop : loops.entrySet()) {
        Thread.currentThread().setName(loop.getValue());
        try {
          loop.getKey().call();
        } catch (Idle blocked) {
          // It has nothing more to do.
        }
      }
    } while (stirred || agenda.containsKey(now));
  }

  void join(JsonObject line) throws Exception {
    Node node = new Node();
    node.name = line.get("node").getAsString();
    node.host = line.has("host") ? line.get("host").getAsString() : node.name;
    node.port = 15001 + joined++;
    int executors = (int) number(line, "executors", 4);
    String queue = "" + number(line, "wait_queue", 10), prefix = "hive.llap.daemon.";
    Map<String, String> properties = Map.of(prefix + "task.scheduler.wait.queue.size", queue,
        prefix + "task.scheduler.enabled.wait.queue.size", queue, prefix + "num.enabled.executors", "" + executors);
    node.instance = fake(registryType("ServiceInstance"), (method, args) -> switch (method.getName()) {
      case "getWorkerIdentity", "toString" -> node.name;
      case "getHost" -> node.host;
      case "getRpcPort" -> node.port;
      case "getServicesAddress" -> "http://" + node.host + ":15002";
      case "isAlive" -> live.get(node.name) == node;
      case "getProperties" -> properties;
      case "getResource" -> Resource.newInstance((int) number(line, "memory", 16384), executors);
      default -> null;
    });
    live.put(node.name, node);
    call(listener, "onCreate", node.instance, 0);
  }

  /** As Tez would, it then ends the node's tasks and submits them again. */
  void lose(JsonObject line) {
    Node node = live.remove(line.get("lose").getAsString());
    call(listener, "onRemove", node.instance, 0);
    List<Task> all = new ArrayList<>(placed.values());
    List<String> order = words(line, "order");
    all.sort(Comparator.comparing(task -> order.indexOf(task.name)));
    for (Task task : all) {
      if (task.node != node || task.ended) continue;
      end(task, "lost");
      submit(task.line);
    }
  }

  void submit(JsonObject line) {
    Task task = new Task();
    task.name = line.get("task").getAsString();
    task.line = line;
    task.hosts = words(line, "hosts");
    int priority = (int) number(line, "priority", 1);
    TezVertexID vertex = TezVertexID.getInstance(TezDAGID.getInstance(APP, 1), priority);
    TezTaskAttemptID id = TezTaskAttemptID.getInstance(TezTaskID.getInstance(vertex, submitted++), 0);
    task.attempt = fake(TaskAttempt.class, (method, args) ->
        method.getName().equals("toString") ? id.toString() : method.getReturnType() == id.getClass() ? id : null);
    tasks.put(task.name, task);
    String[] hosts = task.hosts.isEmpty() ? null : task.hosts.toArray(new String[0]);
    scheduler.allocateTask(task.attempt, Resource.newInstance(1024, 1), hosts, null, Priority.newInstance(priority), null, task);
  }

  void assigned(Task task, Container container) {
    task.node = live.values().stream().filter(node -> node.port == container.getNodeId().getPort()).findAny().orElseThrow();
    placed.put(container.getId(), task);
    if (!task.hosts.contains(task.node.host)) draws.poll();
    say("assigned", task.name, "node", task.node.name);
    if (task.line.has("duration")) later(number(task.line, "duration", 0), () -> expire(task));
  }

  void preempted(Task task) {
    say("preempted", head.has("attempt_ids") ? task.attempt.toString() : task.name, "node", task.node.name);
    task.marked = true;
    if (head.has("stop_time")) later(number(head, "stop_time", 0), () -> expire(task));
  }

  void fail(String error) {
    say("error", error);
    tasks.values().forEach(task -> end(task, "killed"));
  }

  /** An ending that the script did not name. As Tez would, it submits a victim again. */
  void expire(Task task) {
    if (task.ended) return;
    end(task, task.marked ? "stopped" : "succeeded");
    if (task.marked) submit(task.line);
  }

  void end(Task task, String outcome) {
    if (task.ended) return;
    task.ended = true;
    if (!outcome.equals("succeeded") && !REASONS.containsKey(outcome)) throw new IllegalArgumentException("no outcome " + outcome);
    Object info = live.containsValue(task.node) ? nodeInfos().get(task.node.name) : null;
    Object before = info == null ? null : call(info, "getEnableTime");
    scheduler.deallocateTask(task.attempt, outcome.equals("succeeded"), REASONS.get(outcome), "");
    if (task.node == null && head.has("pass_on_cancel")) call(scheduler, "trySchedulingPendingTasks");
    if (info != null && (Boolean) call(info, "isDisabled") && !call(info, "getEnableTime").equals(before)) {
      say("paused", task.node.name, "until", call(info, "getEnableTime"));
    }
  }

  /** How many tasks the scheduler itself holds at each priority. */
  Map<String, Object> pending() throws Exception {
    Map<String, Object> pending = new LinkedHashMap<>();
    ((Map<?, ?>) field(scheduler, "pendingTasks").get(scheduler)).forEach((priority, level) -> {
      if (!((List<?>) level).isEmpty()) pending.put(priority.toString(), ((List<?>) level).size());
    });
    return pending;
  }

  void probe() throws Exception {
    settle();
    say("pending", pending());
  }

  void finish() throws Exception {
    settle();
    Map<String, Object> counts = new LinkedHashMap<>();
    Object stats = field(scheduler, "dagStats").get(scheduler);
    for (Field count : stats.getClass().getDeclaredFields()) {
      if (field(stats, count.getName()).get(stats) instanceof Number value) counts.put(count.getName(), value.intValue());
    }
    say("case", head.has("case") ? head.get("case") : "", "pending", pending(), "statistics", counts);
    Thread.currentThread().setName("TaskSchedulerEventHandlerThread");
    scheduler.dagComplete();
  }

  @SuppressWarnings("unchecked")
  Map<String, Object> nodeInfos() {
    try {
      return (Map<String, Object>) field(scheduler, "instanceToNodeMap").get(scheduler);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  void later(long delay, Runnable action) {
    agenda.computeIfAbsent(now + delay, at -> new ArrayList<>()).add(action);
  }

  void say(Object... pairs) {
    Map<Object, Object> row = new LinkedHashMap<>(Map.of("at", now));
    for (int i = 0; i < pairs.length; i += 2) row.put(pairs[i], pairs[i + 1]);
    System.out.println(new Gson().toJson(row));
  }

  /** Writes the INFO log in the layout of a Tez master, on the script's clock. */
  static void logTo(String path) throws IOException {
    Logger.getRootLogger().removeAllAppenders();
    Logger.getRootLogger().setLevel(path == null ? Level.OFF : Level.INFO);
    if (path == null) return;
    PrintStream out = new PrintStream(new FileOutputStream(path), true);
    DateTimeFormatter clock = DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss,SSS").withZone(ZoneOffset.UTC);
    Logger.getRootLogger().addAppender(new AppenderSkeleton() {
      @Override protected void append(LoggingEvent event) {
        out.printf("%s [%s] [%s] |%s|: %s%n", clock.format(Instant.ofEpochMilli(APP.getClusterTimestamp() + now)), event.getLevel(),
            Thread.currentThread().getName(), event.getLoggerName().replaceAll(".*\\.([^.]+\\.[^.]+)$", "$1"), event.getRenderedMessage());
      }
      @Override public boolean requiresLayout() { return false; }
      @Override public void close() {}
    });
  }

  /** An object of any interface. A null answer stands for zero or false where a number or a flag is due. */
  static <T> T fake(Class<T> type, Answer answer) {
    if (!type.isInterface()) return null;
    return type.cast(Proxy.newProxyInstance(Driver.class.getClassLoader(), new Class<?>[] {type}, (self, method, args) -> {
      if (method.getName().equals("hashCode")) return System.identityHashCode(self);
      if (method.getName().equals("equals")) return self == args[0];
      Object result = answer.to(method, args);
      Class<?> due = method.getReturnType();
      return result == null && due.isPrimitive() && due != void.class ? Array.get(Array.newInstance(due, 1), 0) : result;
    }));
  }

  /** Hive 3 put "Llap" before these names. */
  static Class<?> registryType(String name) throws ClassNotFoundException {
    try {
      return Class.forName(REGISTRY + "Llap" + name);
    } catch (ClassNotFoundException older) {
      return Class.forName(REGISTRY + name);
    }
  }

  static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  /** Calls a method by name, with as many of ARGS as it takes. */
  static Object call(Object owner, String name, Object... args) {
    Method method = Arrays.stream(owner.getClass().getDeclaredMethods()).filter(m -> m.getName().equals(name)).findAny().orElseThrow();
    method.setAccessible(true);
    try {
      return method.invoke(owner, Arrays.copyOf(args, method.getParameterCount()));
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  <T> T orIdle(T item) {
    if (item == null) throw new Idle();
    stirred = true;
    return item;
  }

  static List<String> words(JsonObject line, String key) {
    return line.has(key) ? List.of(new Gson().fromJson(line.get(key), String[].class)) : List.of();
  }

  static long number(JsonObject line, String key, long otherwise) {
    return line.has(key) ? line.get(key).getAsLong() : otherwise;
  }
}
