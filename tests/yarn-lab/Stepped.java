import java.security.PrivilegedExceptionAction;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.*;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerRequest;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.event.RMAppAttemptRegistrationEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.*;
import org.apache.hadoop.yarn.util.Records;
import org.apache.hadoop.yarn.util.YarnVersionInfo;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/**
 * Hadoop's ResourceManager with no ports and no timers: its events are handled on the caller's
 * thread, and each call returns when they have all run. Masters launch at once, and run nothing.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public class Stepped extends ResourceManager {
  private final ConcurrentLinkedQueue<Event> events = new ConcurrentLinkedQueue<>();
  private final Map<Class<?>, List<EventHandler>> handlers = new HashMap<>();
  private final List<RMApp> apps = new ArrayList<>();

  public Stepped(YarnConfiguration conf) {
    DefaultMetricsSystem.setMiniClusterMode(true);
    QueueMetrics.clearQueueMetrics();
    // The smallest and largest allocations are kept for the whole JVM.
    ResourceUtils.resetResourceTypes(conf);
    init(conf);
    rmContext.getStateStore().start();
    rmContext.getContainerTokenSecretManager().rollMasterKey();
    rmContext.getNMTokenSecretManager().rollMasterKey();
    rmContext.getAMRMTokenSecretManager().start();
  }

  @Override
  public void stop() {
    rmContext.getAMRMTokenSecretManager().stop();
    rmContext.getStateStore().stop();
    activeServices.getServices().forEach(Service::stop);
    super.stop();
    DefaultMetricsSystem.shutdown();
  }

  @Override
  protected Dispatcher createDispatcher() {
    return new Dispatcher() {
      public EventHandler<Event> getEventHandler() {
        return events::add;
      }

      public void register(Class<? extends Enum> type, EventHandler handler) {
        handlers.computeIfAbsent(type, any -> new ArrayList<>()).add(handler);
      }
    };
  }

  @Override
  protected EventHandler<SchedulerEvent> createSchedulerEventDispatcher() {
    return event -> scheduler.handle(event);
  }

  @Override
  protected ApplicationMasterLauncher createAMLauncher() {
    return new ApplicationMasterLauncher(rmContext) {
      @Override
      public void handle(AMLauncherEvent event) {
        events.add(new RMAppAttemptEvent(event.getAppAttempt().getAppAttemptId(), RMAppAttemptEventType.LAUNCHED));
      }
    };
  }

  public RMNode addNode(int number, Resource size) throws Exception {
    NodeId id = NodeId.newInstance("127.9.0." + (number + 1), 8041);
    getResourceTrackerService().registerNodeManager(
        RegisterNodeManagerRequest.newInstance(id, 8042, size, YarnVersionInfo.getVersion(), null, null));
    drain();
    return rmContext.getRMNodes().get(id);
  }

  /** A master of 0 MB is unmanaged. */
  public RMApp submit(String user, String queue, int masterMb) throws Exception {
    ApplicationSubmissionContext job = Records.newRecord(ApplicationSubmissionContext.class);
    job.setApplicationId(getClientRMService().getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId());
    job.setQueue(queue);
    job.setUnmanagedAM(masterMb == 0);
    if (masterMb > 0) job.setResource(Resource.newInstance(masterMb, 1));
    job.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    UserGroupInformation.createRemoteUser(user).doAs((PrivilegedExceptionAction<?>)
        () -> getClientRMService().submitApplication(SubmitApplicationRequest.newInstance(job)));
    RMApp app = rmContext.getRMApps().get(job.getApplicationId());
    apps.add(app);
    drain();
    return app;
  }

  public static boolean isLaunched(RMApp app) {
    return app.getCurrentAppAttempt() != null && app.getCurrentAppAttempt().getAppAttemptState() == RMAppAttemptState.LAUNCHED;
  }

  public void registerAndAsk(RMApp app, Resource size, int tasks) {
    ApplicationAttemptId attempt = app.getCurrentAppAttempt().getAppAttemptId();
    events.add(new RMAppAttemptRegistrationEvent(attempt, "", -1, ""));
    drain();
    List<ResourceRequest> ask = List.of(ResourceRequest.newInstance(Priority.newInstance(20), "*", size, tasks, true, ""));
    scheduler.allocate(attempt, ask, null, List.of(), null, null, new ContainerUpdates());
  }

  public void heartbeat(RMNode node) {
    events.add(new NodeUpdateSchedulerEvent(node));
    drain();
  }

  /** The state store keeps a thread of its own, so this also waits for what it is saving. */
  private void drain() {
    do {
      for (Event event; (event = events.poll()) != null; ) {
        for (EventHandler handler : handlers.getOrDefault(event.getType().getDeclaringClass(), List.of())) handler.handle(event);
      }
      Thread.yield();
    } while (apps.stream().anyMatch(Stepped::isSaving));
  }

  private static boolean isSaving(RMApp app) {
    RMAppAttempt attempt = app.getCurrentAppAttempt();
    return app.getState().name().endsWith("SAVING") || attempt != null && attempt.getAppAttemptState().name().endsWith("SAVING");
  }
}
