import java.io.IOException;
import java.nio.file.*;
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
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.*;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.Clock;
import org.apache.hadoop.yarn.util.Records;
import org.apache.hadoop.yarn.util.SystemClock;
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
  private final Clock clock;

  /** Settings for a ResourceManager with the Fair Scheduler and these allocations or, for `null`, the Capacity Scheduler. */
  public static YarnConfiguration settings(Path dir, String allocations) throws IOException {
    YarnConfiguration conf = new YarnConfiguration();
    for (String service : List.of("", "scheduler.", "resource-tracker.", "admin.", "webapp.")) {
      conf.set("yarn.resourcemanager." + service + "address", "127.0.0.1:0");
    }
    conf.set("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping");
    if (allocations != null) {
      conf.set(YarnConfiguration.RM_SCHEDULER, FairScheduler.class.getName());
      Files.writeString(dir.resolve("fair-scheduler.xml"), allocations);
    }
    return conf;
  }

  public Stepped(YarnConfiguration conf) {
    this(conf, SystemClock.getInstance(), getClusterTimeStamp());
  }

  /** The time at which the cluster has `started` is part of each container's id, and so of its hash. */
  public Stepped(YarnConfiguration conf, Clock clock, long started) {
    this.clock = clock;
    setClusterTimeStamp(started);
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
  protected ResourceScheduler createScheduler() {
    AbstractYarnScheduler created = (AbstractYarnScheduler) super.createScheduler();
    created.setClock(clock);
    return created;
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
    return addNode("127.9.0." + (number + 1), size, "");
  }

  public RMNode addNode(String host, Resource size, String label) throws Exception {
    NodeId id = NodeId.newInstance(host, 8041);
    if (!label.isEmpty()) rmContext.getNodeLabelManager().replaceLabelsOnNode(Map.of(id, Set.of(label)));
    getResourceTrackerService().registerNodeManager(
        RegisterNodeManagerRequest.newInstance(id, 8042, size, YarnVersionInfo.getVersion(), null, null));
    drain();
    return rmContext.getRMNodes().get(id);
  }

  /** A master of 0 MB is unmanaged. */
  public ApplicationSubmissionContext newJob(String queue, int masterMb) throws Exception {
    ApplicationSubmissionContext job = Records.newRecord(ApplicationSubmissionContext.class);
    job.setApplicationId(getClientRMService().getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId());
    job.setQueue(queue);
    job.setUnmanagedAM(masterMb == 0);
    if (masterMb > 0) job.setResource(Resource.newInstance(masterMb, 1));
    job.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    return job;
  }

  public RMApp submit(String user, ApplicationSubmissionContext job) throws Exception {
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

  public void register(RMApp app) {
    events.add(new RMAppAttemptRegistrationEvent(app.getCurrentAppAttempt().getAppAttemptId(), "", -1, ""));
    drain();
  }

  /** Sends a master's requests, and returns the containers that it has been given since its last call. */
  public List<Container> allocate(RMApp app, List<ResourceRequest> requests) {
    ApplicationAttemptId attempt = app.getCurrentAppAttempt().getAppAttemptId();
    List<Container> given = scheduler.allocate(attempt, requests, null, List.of(), null, null, new ContainerUpdates()).getContainers();
    drain();
    return given;
  }

  public void finish(RMContainer container) {
    ContainerStatus status = ContainerStatus.newInstance(container.getContainerId(), ContainerState.COMPLETE, "", 0);
    ((AbstractYarnScheduler) scheduler).completedContainer(container, status, RMContainerEventType.FINISHED);
    drain();
  }

  public void heartbeat(RMNode node) {
    events.add(new NodeUpdateSchedulerEvent(node));
    drain();
  }

  /** The state store keeps a thread of its own, so this also waits for what it is saving. */
  public void drain() {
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
