import java.io.*;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import javax.security.auth.Subject;
import javax.security.auth.login.LoginContext;
import javax.security.sasl.*;
import org.apache.jute.BinaryInputArchive;
import org.apache.zookeeper.*;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.data.ClientInfo;
import org.apache.zookeeper.proto.WhoAmIResponse;

/**
 * Makes one connection for each line of input, which is a server and then client
 * properties as key=value, separated by tabs. It prints "outcome: ...;".
 */
public class Login {
    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            String[] fields = line.split("\t");
            ZKClientConfig config = new ZKClientConfig();
            config.setProperty("zookeeper.sasl.client", "false");
            for (int i = 1; i < fields.length; i++) {
                String[] pair = fields[i].split("=", 2);
                config.setProperty("zookeeper." + pair[0], pair[1]);
            }
            String section = config.getProperty("zookeeper.mutual");
            System.out.println("outcome: " + (section == null ? connect(fields[0], config) : mutual(fields[0], section)) + ";");
        }
        System.exit(0);
    }

    /** Also checks that an ACL made from the identity keeps the node readable. */
    static String connect(String server, ZKClientConfig config) throws Exception {
        try (ZooKeeper zk = new ZooKeeper(server, 120_000, e -> {}, config)) {
            zk.exists("/", false);
            String names = describe(zk.whoAmI());
            if (!names.equals("anonymous")) {
                zk.getData(zk.create("/own-", null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.EPHEMERAL_SEQUENTIAL), false, null);
            }
            return names;
        } catch (KeeperException e) {
            return "refused " + e.code();
        }
    }

    static String describe(List<ClientInfo> identities) {
        Set<String> names = new TreeSet<>();
        for (ClientInfo id : identities) {
            if (!id.getAuthScheme().equals("ip")) {
                names.add(id.getAuthScheme() + ":" + id.getUser());
            }
        }
        return names.isEmpty() ? "anonymous" : String.join(" ", names);
    }

    /** Apache's client never asks for mutual authentication, so this drives the JDK's SASL itself. */
    static String mutual(String server, String section) throws Exception {
        LoginContext login = new LoginContext(section);
        login.login();
        String[] address = server.split(":");
        return Subject.doAs(login.getSubject(), (PrivilegedExceptionAction<String>) () -> {
            try (Socket socket = new Socket(address[0], Integer.parseInt(address[1]))) {
                call(socket, ByteBuffer.allocate(29).putInt(0).putLong(0).putInt(120_000).array());
                SaslClient sasl = Sasl.createSaslClient(new String[] {"GSSAPI"}, null, "zookeeper", address[0], Map.of(Sasl.SERVER_AUTH, "true"), null);
                int steps = 0;
                for (byte[] token = new byte[0]; token != null; steps++) {
                    byte[] response = Objects.requireNonNullElse(sasl.evaluateChallenge(token), new byte[0]);
                    token = request(socket, ZooDefs.OpCode.sasl, response).readBuffer("token");
                }
                Check.equal(sasl.isComplete(), true);
                Check.equal(steps, 3);
                WhoAmIResponse reply = new WhoAmIResponse();
                reply.deserialize(request(socket, ZooDefs.OpCode.whoAmI, new byte[0]), "reply");
                return describe(reply.getClientInfo());
            }
        });
    }

    static BinaryInputArchive request(Socket socket, int op, byte[] token) throws IOException {
        DataInputStream reply = call(socket, ByteBuffer.allocate(12 + token.length).putInt(1).putInt(op).putInt(token.length).put(token).array());
        reply.skipBytes(12);
        Check.equal(reply.readInt(), 0);
        return new BinaryInputArchive(reply);
    }

    static DataInputStream call(Socket socket, byte[] frame) throws IOException {
        socket.getOutputStream().write(ByteBuffer.allocate(4 + frame.length).putInt(frame.length).put(frame).array());
        DataInputStream in = new DataInputStream(socket.getInputStream());
        return new DataInputStream(new ByteArrayInputStream(in.readNBytes(in.readInt())));
    }
}
