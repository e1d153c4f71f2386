import java.lang.reflect.Field;
import java.util.*;
import java.util.concurrent.PriorityBlockingQueue;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.ProportionalCapacityPreemptionPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.Clock;

/**
 * The time of a {@link Stepped} ResourceManager. As it is moved, it does what YARN's own threads would: Capacity's
 * preemption monitor, and Fair's updates, its search for victims and its kills.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public class SteppedClock implements Clock {
  private static final long START = 6_000_000;
  private static final long RESOLUTION_MS = 100;
  private static final long FAIR_UPDATE_MS = 500;

  private record Kill(long time, TimerTask task) {}

  private final Random random;
  private long now = START;
  private Stepped rm;
  private ProportionalCapacityPreemptionPolicy monitor;
  private Thread victimSearch;
  private final Queue<Kill> kills = new ArrayDeque<>();

  public SteppedClock(Random random) {
    this.random = random;
  }

  @Override
  public long getTime() {
    return now;
  }

  /** Takes over the timed work of a ResourceManager that was created with this clock. */
  public void drive(Stepped rm) throws Exception {
    this.rm = rm;
    if (rm.getResourceScheduler() instanceof FairScheduler fair) {
      victimSearch = (Thread) field(fair, "preemptionThread").get(fair);
      if (victimSearch != null) takeOverSearch(fair);
      fair.update();
    } else if (rm.getConfig().getBoolean(YarnConfiguration.RM_SCHEDULER_ENABLE_MONITORS, false)) {
      monitor = new ProportionalCapacityPreemptionPolicy(rm.getRMContext(), (CapacityScheduler) rm.getResourceScheduler(), this);
    }
  }

  /** Makes the search return when no app is starved, instead of waiting for one, and gives its kills to this clock. */
  private void takeOverSearch(FairScheduler fair) throws Exception {
    Object starved = field(fair.getContext(), "starvedApps").get(fair.getContext());
    Field apps = field(starved, "appsToProcess");
    apps.set(starved, new PriorityBlockingQueue(1, ((PriorityBlockingQueue) apps.get(starved)).comparator()) {
      @Override
      public Object take() throws InterruptedException {
        if (isEmpty()) throw new InterruptedException();
        // YARN's thread takes the apps while they are being added, so their order is a race.
        Object app = toArray()[random.nextInt(size())];
        remove(app);
        return app;
      }
    });
    Timer timer = new Timer(true) {
      @Override
      public void schedule(TimerTask task, long delay) {
        kills.add(new Kill(now + delay, task));
      }
    };
    timer.cancel();
    Field own = field(victimSearch, "preemptionTimer");
    ((Timer) own.get(victimSearch)).cancel();
    own.set(victimSearch, timer);
  }

  public void advance(long millis) {
    for (long end = now + millis; now < end; ) {
      now += RESOLUTION_MS;
      if (monitor != null && (now - START) % monitor.getMonitoringInterval() == 0) monitor.editSchedule();
      if (rm.getResourceScheduler() instanceof FairScheduler fair && now % FAIR_UPDATE_MS == 0) fair.update();
      if (victimSearch != null) victimSearch.run();
      while (!kills.isEmpty() && kills.peek().time <= now) kills.poll().task.run();
      rm.drain();
    }
  }

  /** Whether the container's app has been told that the container will be preempted. */
  public boolean isWarned(SchedulerNode node, RMContainer container) throws Exception {
    if (victimSearch != null) return ((Set) field(node, "containersForPreemption").get(node)).contains(container);
    return monitor != null && monitor.getToPreemptContainers().containsKey(container);
  }

  private static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
