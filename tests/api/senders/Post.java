import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;

/** Posts with the default client. Arguments: a file, the habits, then pairs of URL and key. */
public class Post {
    public static void main(String[] args) throws Exception {
        var client = HttpClient.newHttpClient();
        var sized = BodyPublishers.ofFile(Path.of(args[0]));
        var body = args[1].contains("chunked") ? BodyPublishers.fromPublisher(sized) : sized;
        for (int at = 2; at < args.length; at += 2) {
            var request = HttpRequest.newBuilder(URI.create(args[at]))
                .header("Authorization", args[at + 1])
                .expectContinue(args[1].contains("expect"))
                .POST(body);
            if (args[1].contains("close")) {
                request.header("Connection", "close");
            }
            System.out.println(client.send(request.build(), BodyHandlers.ofString()).body());
        }
    }
}
