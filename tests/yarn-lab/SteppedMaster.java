import java.util.*;
import java.util.function.Predicate;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptState;
import org.apache.hadoop.yarn.util.RackResolver;

/**
 * The ApplicationMaster of one app on a {@link Stepped} ResourceManager. As with Hadoop's AMRMClient, each task counts
 * towards its hosts, their racks and `*`, and a count that has changed is sent again, even if it is zero.
 */
public class SteppedMaster {
  public enum Spread { HOST, RACK, ANYWHERE }

  public record Task(int priority, Resource size, List<String> hosts, Spread spread) {
    Set<String> locations() {
      Set<String> locations = new TreeSet<>(hosts);
      hosts.forEach(host -> locations.add(rackOf(host)));
      locations.add(ResourceRequest.ANY);
      return locations;
    }

    boolean mayRunAt(String location) {
      return location.equals(ResourceRequest.ANY) ? spread == Spread.ANYWHERE : hosts.contains(location) || spread != Spread.HOST;
    }
  }

  public final RMApp app;
  private final Stepped rm;
  private final String label;
  /** Varies the ids of the requests, whose hashes decide for which of them the Fair Scheduler preempts first. */
  private final int salt;
  private final List<Task> pending = new ArrayList<>();
  private final List<Task> changed = new ArrayList<>();
  /** Whether a task has been placed on another host than those that it prefers. */
  public boolean hasMissedHost;

  public SteppedMaster(Stepped rm, RMApp app, String label, int salt) {
    this.rm = rm;
    this.app = app;
    this.label = label;
    this.salt = salt;
  }

  private static String rackOf(String host) {
    return RackResolver.resolve(host).getNetworkLocation();
  }

  private boolean isRunning() {
    return app.getCurrentAppAttempt() != null && app.getCurrentAppAttempt().getAppAttemptState() == RMAppAttemptState.RUNNING;
  }

  /** A master that has not started asks for nothing. */
  public void ask(Task task, int count) {
    if (!isRunning()) return;
    pending.addAll(Collections.nCopies(count, task));
    changed.add(task);
  }

  /** Registers if the master has just been launched, takes its new containers, and sends the counts that have changed. */
  public void heartbeat() {
    if (Stepped.isLaunched(app)) rm.register(app);
    if (!isRunning()) return;
    rm.allocate(app, List.of()).forEach(this::assign);
    List<ResourceRequest> requests = new ArrayList<>();
    for (Task task : changed) {
      for (String location : task.locations()) {
        long count = pending.stream().filter(other -> other.priority == task.priority && other.locations().contains(location)).count();
        ResourceRequest request = ResourceRequest.newInstance(Priority.newInstance(task.priority), location, Resource.newInstance(task.size),
            (int) count, task.mayRunAt(location), location.equals(ResourceRequest.ANY) ? label : null);
        request.setAllocationRequestId(new Random((long) salt * task.priority).nextInt(1 << 20));
        requests.add(request);
      }
    }
    changed.clear();
    rm.allocate(app, requests);
  }

  /** Gives a container to the oldest task that prefers its host, else its rack, else no host, else another host. */
  private void assign(Container container) {
    String host = container.getNodeId().getHost();
    List<Predicate<Task>> preferences = List.of(
        task -> task.hosts.contains(host), task -> task.locations().contains(rackOf(host)), task -> task.hosts.isEmpty(), task -> true);
    Task task = preferences.stream()
        .flatMap(prefers -> pending.stream().filter(any -> any.priority == container.getPriority().getPriority()).filter(prefers))
        .findFirst().orElseThrow();
    hasMissedHost |= !task.hosts.isEmpty() && !task.hosts.contains(host);
    pending.remove(task);
    changed.add(task);
  }
}
