import java.io.*;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.io.DataInputByteBuffer;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.*;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.cli.RMAdminCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.ipc.YarnRPC;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.server.api.ResourceTracker;
import org.apache.hadoop.yarn.server.api.ServerRMProxy;
import org.apache.hadoop.yarn.server.api.protocolrecords.*;
import org.apache.hadoop.yarn.server.api.records.*;
import org.apache.hadoop.yarn.util.Records;
import org.apache.hadoop.yarn.util.YarnVersionInfo;

/**
 * Plays NodeManagers and application masters to a real ResourceManager, over its own RPC protocols, as each line of
 * standard input says. Nothing is launched. Every line gets one line in reply: "ok", with any result, or "error".
 * It keeps to Java 8 and to the API of Hadoop 2.7, so that it runs on every release.
 *
 * <pre>
 * node HOST MB CORES     registers a node on this loopback address, and gives its id
 * health HOST BOOLEAN    sets what its heartbeats report
 * silence HOST           ends its heartbeats
 * submit KEY=VALUE...    submits an app, and gives its id; see App for the keys
 * kill APP...            kills these apps, or with none named, all
 * admin WORD...          runs `yarn rmadmin`
 * await STATE COUNT      heartbeats until so many nodes are in this state
 * settle                 heartbeats until nothing more is placed, and gives APP=HELD/WANTED for each app
 * </pre>
 */
public class Scripted {
  private static final YarnConfiguration CONF = new YarnConfiguration();
  /** The cluster has settled after this many rounds of heartbeats in which no app got anything. */
  private static final int QUIET_ROUNDS = 9;
  private static final int MOST_ROUNDS = 3000;
  private static final int ROUND_MS = 10;
  private static final int IDLE_ROUND_MS = 300;

  private final ResourceTracker tracker = ServerRMProxy.createRMProxy(CONF, ResourceTracker.class);
  private final ApplicationClientProtocol client = ClientRMProxy.createRMProxy(CONF, ApplicationClientProtocol.class);
  private final Map<String, Server> servers = new HashMap<>();
  private final Map<String, Node> nodes = new TreeMap<>();
  private final Map<String, App> apps = new TreeMap<>();
  /** The tokens of masters that the ResourceManager has launched, which have yet to register. */
  private final Queue<Token<?>> launched = new ConcurrentLinkedQueue<>();

  private Scripted() throws IOException {}

  public static void main(String[] args) throws Exception {
    PrintStream replies = System.out;
    System.setOut(System.err);
    Scripted cluster = new Scripted();
    Executors.newSingleThreadScheduledExecutor()
        .scheduleWithFixedDelay(cluster::keepAlive, 0, IDLE_ROUND_MS, TimeUnit.MILLISECONDS);
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = lines.readLine()) != null; ) {
      List<String> words = Arrays.asList(line.trim().split(" +"));
      try {
        replies.println("ok " + cluster.obey(words.get(0), words.subList(1, words.size())));
      } catch (Exception e) {
        replies.println("error " + e.toString().split("\n")[0]);
      }
    }
    System.exit(0);
  }

  private String obey(String verb, List<String> words) throws Exception {
    // The nodes must go on with their heartbeats while this slow client runs.
    if (verb.equals("admin")) {
      if (new RMAdminCLI(new YarnConfiguration(CONF)).run(words.toArray(new String[0])) != 0) throw new IOException("refused");
      return "";
    }
    synchronized (this) {
      switch (verb) {
        case "node":
          Node node = new Node(words.get(0), size(words.get(1), words.get(2)));
          nodes.put(words.get(0), node);
          return node.id.toString();
        case "health":
          nodes.get(words.get(0)).isHealthy = Boolean.parseBoolean(words.get(1));
          return "";
        case "silence":
          nodes.remove(words.get(0));
          return "";
        case "submit":
          App app = new App(words);
          apps.put(app.id.toString(), app);
          return app.id.toString();
        case "kill":
          for (String id : new ArrayList<>(words.isEmpty() ? apps.keySet() : words)) apps.remove(id).kill();
          return "";
        case "await":
          return await(NodeState.valueOf(words.get(0)), Integer.parseInt(words.get(1)));
        case "settle":
          return settle();
        default:
          throw new IllegalArgumentException(verb);
      }
    }
  }

  private String await(NodeState state, int count) throws Exception {
    for (int round = 0; round < MOST_ROUNDS; round++) {
      heartbeatNodes();
      if (client.getClusterNodes(GetClusterNodesRequest.newInstance(EnumSet.of(state))).getNodeReports().size() == count) return "";
      Thread.sleep(ROUND_MS);
    }
    throw new IllegalStateException("never had " + count + " nodes " + state);
  }

  private String settle() throws Exception {
    String last = "";
    for (int quiet = 0, round = 0; quiet < QUIET_ROUNDS; quiet++, round++) {
      if (round == MOST_ROUNDS) throw new IllegalStateException("never settled: " + last);
      heartbeatNodes();
      Thread.sleep(ROUND_MS);
      for (Token<?> token; (token = launched.poll()) != null; ) {
        AMRMTokenIdentifier attempt = new AMRMTokenIdentifier();
        attempt.readFields(new DataInputStream(new ByteArrayInputStream(token.getIdentifier())));
        App app = apps.get(attempt.getApplicationAttemptId().getApplicationId().toString());
        if (app != null) app.register(token);
      }
      StringJoiner state = new StringJoiner(" ");
      for (App app : apps.values()) state.add(app.heartbeat());
      if (!state.toString().equals(last)) quiet = 0;
      last = state.toString();
      // A master that has been placed is launched by a thread of the ResourceManager, which may be slow.
      // Now and then it never is, and the app is then a wait like any other.
      for (App app : apps.values()) {
        if (quiet == QUIET_ROUNDS - 1 && round < MOST_ROUNDS / 2 && app.isLaunching()) quiet = 0;
      }
    }
    return last;
  }

  private synchronized void keepAlive() {
    try {
      heartbeatNodes();
    } catch (Exception e) {
      e.printStackTrace();
    }
  }

  private void heartbeatNodes() throws Exception {
    for (Iterator<Node> each = nodes.values().iterator(); each.hasNext(); ) {
      if (each.next().heartbeat() == NodeAction.SHUTDOWN) each.remove();
    }
  }

  private static Resource size(String mb, String cores) {
    return Resource.newInstance(Integer.parseInt(mb), Integer.parseInt(cores));
  }

  private static <T> T proxy(UserGroupInformation user, Class<T> protocol) throws Exception {
    return user.doAs((PrivilegedExceptionAction<T>) () -> ClientRMProxy.createRMProxy(CONF, protocol));
  }

  /** Takes the ResourceManager's calls to start and stop masters, and agrees to all of them. */
  private Server listen(String host) {
    Object manager = Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {ContainerManagementProtocol.class},
        (self, method, arguments) -> {
          if (arguments[0] instanceof StartContainersRequest) noteLaunch((StartContainersRequest) arguments[0]);
          return Records.newRecord(method.getReturnType());
        });
    Server server =
        YarnRPC.create(CONF).getServer(ContainerManagementProtocol.class, manager, new InetSocketAddress(host, 0), CONF, null, 1);
    server.start();
    return server;
  }

  private void noteLaunch(StartContainersRequest request) throws IOException {
    DataInputByteBuffer bytes = new DataInputByteBuffer();
    bytes.reset(request.getStartContainerRequests().get(0).getContainerLaunchContext().getTokens());
    Credentials credentials = new Credentials();
    credentials.readTokenStorageStream(bytes);
    for (Token<?> token : credentials.getAllTokens()) {
      if (token.getKind().equals(AMRMTokenIdentifier.KIND_NAME)) launched.add(token);
    }
  }

  private class Node {
    final NodeId id;
    final RegisterNodeManagerResponse keys;
    boolean isHealthy = true;
    int responseId;

    Node(String host, Resource size) throws Exception {
      if (!host.startsWith("127.")) throw new IllegalArgumentException(host + " is not a loopback address");
      id = NodeId.newInstance(host, servers.computeIfAbsent(host, Scripted.this::listen).getPort());
      keys = tracker.registerNodeManager(
          RegisterNodeManagerRequest.newInstance(id, id.getPort(), size, YarnVersionInfo.getVersion(), null, null));
    }

    NodeAction heartbeat() throws Exception {
      NodeStatus status = Records.newRecord(NodeStatus.class);
      status.setNodeId(id);
      status.setResponseId(responseId);
      status.setNodeHealthStatus(
          NodeHealthStatus.newInstance(isHealthy, isHealthy ? "" : "1/1 local-dirs are bad", System.currentTimeMillis()));
      // Later releases expect these figures, which 2.7 has no class for.
      for (Method method : NodeStatus.class.getMethods()) {
        if (method.getName().matches("set.*Utilization")) method.invoke(status, Records.newRecord(method.getParameterTypes()[0]));
      }
      NodeHeartbeatRequest request = Records.newRecord(NodeHeartbeatRequest.class);
      request.setNodeStatus(status);
      request.setLastKnownContainerTokenMasterKey(keys.getContainerTokenMasterKey());
      request.setLastKnownNMTokenMasterKey(keys.getNMTokenMasterKey());
      NodeHeartbeatResponse reply = tracker.nodeHeartbeat(request);
      if (reply.getNodeAction() == NodeAction.NORMAL) responseId = reply.getResponseId();
      return reply.getNodeAction();
    }
  }

  /** Its keys are user, queue, master_mb, tasks, mb and cores; and if wanted master_label, label, avoid and only (hosts). */
  private static class App {
    final Map<String, String> keys = new HashMap<>();
    final ApplicationClientProtocol client;
    final ApplicationId id;
    ApplicationMasterProtocol master;
    int responseId, granted;

    App(List<String> words) throws Exception {
      for (String word : words) keys.put(word.split("=")[0], word.split("=")[1]);
      client = proxy(UserGroupInformation.createRemoteUser(keys.get("user")), ApplicationClientProtocol.class);
      id = client.getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId();
      ApplicationSubmissionContext job = Records.newRecord(ApplicationSubmissionContext.class);
      job.setApplicationId(id);
      job.setApplicationName("job-" + id.getId());
      job.setQueue(keys.get("queue"));
      job.setAMContainerResourceRequest(ResourceRequest.newInstance(
          Priority.newInstance(0), "*", size(keys.get("master_mb"), "1"), 1, true, keys.get("master_label")));
      job.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
      client.submitApplication(SubmitApplicationRequest.newInstance(job));
      while (report().getYarnApplicationState().compareTo(YarnApplicationState.ACCEPTED) < 0) Thread.sleep(5);
      if (report().getYarnApplicationState() == YarnApplicationState.FAILED) throw new IOException(report().getDiagnostics());
    }

    ApplicationReport report() throws Exception {
      return client.getApplicationReport(GetApplicationReportRequest.newInstance(id)).getApplicationReport();
    }

    boolean isLaunching() throws Exception {
      return master == null && report().getApplicationResourceUsageReport().getNumUsedContainers() > 0;
    }

    void register(Token<?> token) throws Exception {
      UserGroupInformation user = UserGroupInformation.createRemoteUser(id.toString());
      user.addToken(token);
      master = proxy(user, ApplicationMasterProtocol.class);
      master.registerApplicationMaster(RegisterApplicationMasterRequest.newInstance("", -1, ""));
      responseId = 0;
      granted = 0;
      List<ResourceRequest> asks = new ArrayList<>();
      String only = keys.get("only");
      asks.add(ask("*", only == null, keys.get("label")));
      if (only != null) asks.addAll(Arrays.asList(ask("/default-rack", false, null), ask(only, true, null)));
      List<String> avoided = keys.containsKey("avoid") ? Arrays.asList(keys.get("avoid").split(",")) : new ArrayList<>();
      allocate(asks, ResourceBlacklistRequest.newInstance(avoided, new ArrayList<>()));
    }

    ResourceRequest ask(String place, boolean mayRelax, String label) {
      return ResourceRequest.newInstance(
          Priority.newInstance(10), place, size(keys.get("mb"), keys.get("cores")), tasks(), mayRelax, label);
    }

    int tasks() {
      return Integer.parseInt(keys.get("tasks"));
    }

    void allocate(List<ResourceRequest> asks, ResourceBlacklistRequest avoided) throws Exception {
      AllocateResponse reply = master.allocate(AllocateRequest.newInstance(responseId, 0, asks, new ArrayList<>(), avoided));
      responseId = reply.getResponseId();
      granted += reply.getAllocatedContainers().size();
    }

    /** Both counts include the master. A task that is preempted still counts, and is not asked for again. */
    String heartbeat() {
      try {
        if (master != null) allocate(new ArrayList<>(), null);
      } catch (Exception attemptEnded) {
        master = null;
      }
      return id + "=" + (master == null ? 0 : 1 + granted) + "/" + (1 + tasks());
    }

    void kill() throws Exception {
      while (!client.forceKillApplication(KillApplicationRequest.newInstance(id)).getIsKillCompleted()) Thread.sleep(5);
    }
  }
}
