package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/apache/imageenv"
	"github.com/paddock-zk/paddock/internal/base/logqueue"
	"github.com/paddock-zk/paddock/internal/base/version"
	"github.com/paddock-zk/paddock/internal/cli/commands"
	"github.com/paddock-zk/paddock/internal/cli/gcpace"
	"github.com/paddock-zk/paddock/server"
)

// reportTimeout is how long a server that has failed tries to say why.
const reportTimeout = 2 * time.Second

// reloadTimeout is how long a reload waits for its files.
const reloadTimeout = 30 * time.Second

type serveFlags struct {
	properties          []string
	listen, dataDir     string
	follow              string
	id                  idFlag
	logLevel, logFormat string
	check, fromEnv      bool
	// level is nil unless the command is serve, whose level may come from the file, and change.
	level      *slog.LevelVar
	levelGiven bool
}

func newServe(app *commands.App) *cobra.Command {
	f := serveFlags{level: new(slog.LevelVar)}
	cmd := &cobra.Command{
		Use:   "serve [-Dkey=value]... [zoo.cfg]",
		Short: "Run a server",
		Long: `Run a server, configured by Apache ZooKeeper's zoo.cfg and system properties.

Without a file it listens on 127.0.0.1:2181 and keeps its data in ./paddock-data.
A data folder of Apache's is imported on the first start, and left as it is.
With --follow, the data comes from a running Apache ensemble instead, and the
system properties count for both files.
With --from-env it takes the variables and the paths of ZooKeeper's official
container image, of Bitnami's or of Confluent's.
SIGTERM or Ctrl-C stops it cleanly. SIGHUP has it read its settings again.`,
		Example: `  paddock serve
  paddock serve --listen 127.0.0.1:2182 --data-dir /var/lib/paddock
  paddock serve -Djute.maxbuffer=4194304 /etc/zookeeper/conf/zoo.cfg
  paddock serve --follow apache-zoo.cfg zoo.cfg
  paddock serve --from-env`,
		Args: commands.Offline(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
				f.logFormat = "json"
			}
			// An unset shell variable must not start a server that takes writes of its own.
			if cmd.Flags().Changed("follow") && f.follow == "" {
				return commands.Usage(errors.New("--follow: want the path of Apache's zoo.cfg"))
			}
			f.levelGiven = cmd.Flags().Changed("log-level")
			hangups := make(chan os.Signal, 1)
			if !f.check {
				// One that comes during the start waits. This is never undone, so none kills during the stop.
				signal.Notify(hangups, syscall.SIGHUP)
				// A write to a closed standard error would end the process. Losing the
				// reader of its log must cost a server only the log.
				signal.Ignore(syscall.SIGPIPE)
			}
			cfg, err := f.load(args, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			image, err := f.image(args)
			if err != nil {
				return err
			}
			if f.check {
				return cmp.Or(describe(app, &cfg, f.follow, image), checkCertificates(&cfg), checkVolumes(image, &cfg))
			}
			// A server that has failed must exit, to be restarted, even if nobody reads why.
			return app.ReportWithin(reportTimeout, serveAs(cmd.Context(), image, cfg, hangups))
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.properties, "property", "D", nil, "set a system property, as `key=value`")
	flags.StringVar(&f.listen, "listen", "", "serve clients at `host:port`, whatever the file says")
	flags.StringVar(&f.dataDir, "data-dir", "", "keep the data in this `folder`, whatever the file says")
	flags.BoolVar(&f.fromEnv, "from-env", false, "take the settings from the variables of a ZooKeeper container image")
	flags.Var(&f.id, "id", "this member's `id`, in place of myid; \"ordinal\" makes the host zk-0 server 1")
	flags.StringVar(&f.follow, "follow", "", "follow the running Apache ensemble whose zoo.cfg is this `file`")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error; if given, whatever the file says")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.BoolVar(&f.check, "check", false, "check the configuration and its certificates, show what it comes to, and exit")
	return cmd
}

func (f *serveFlags) load(args []string, logTo io.Writer) (server.Config, error) {
	log, err := f.logger(logTo)
	if err != nil {
		return server.Config{}, err
	}
	if _, _, err := net.SplitHostPort(f.listen); err != nil && f.listen != "" {
		return server.Config{}, commands.Usage(fmt.Errorf("--listen %q: want host:port", f.listen))
	}
	src := server.Source{
		Properties: map[string]string{}, Listen: f.listen, DataDir: f.dataDir, Follow: f.follow, ID: int64(f.id),
		Logger: log, LogLevel: f.level, Reloadable: true,
	}
	if f.fromEnv {
		src.Environment = append([]string{}, os.Environ()...) // never nil
	}
	if len(args) > 0 {
		src.File = args[0]
	} else if !f.fromEnv {
		maps.Copy(src.Properties, map[string]string{
			"zookeeper.dataDir": commands.DefaultDataDir, "zookeeper.clientPortAddress": "127.0.0.1", "zookeeper.clientPort": "2181",
		})
	}
	for _, property := range f.properties {
		key, value, _ := strings.Cut(property, "=")
		src.Properties[key] = value
	}
	if f.levelGiven {
		src.Properties["paddock.logLevel"] = f.logLevel
	}
	cfg, warnings, err := server.LoadConfig(src)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	return cfg, err
}

func (f *serveFlags) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, commands.Usage(fmt.Errorf("--log-level %q: want debug, info, warn or error", f.logLevel))
	}
	options := &slog.HandlerOptions{Level: level}
	if f.level != nil {
		f.level.Set(level)
		options.Level = f.level
	}
	switch f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, commands.Usage(fmt.Errorf("--log-format %q: want text or json", f.logFormat))
}

// checkCertificates fails for one that is out of date, and warns of one that soon will be.
func checkCertificates(cfg *server.Config) error {
	warnings, err := cfg.CheckCertificates()
	for _, warning := range warnings {
		cfg.Logger.Warn(warning)
	}
	return err
}

// describe shows where a server with cfg would listen and keep its data, who must log in,
// its level limit, and the file of what it follows.
func describe(app *commands.App, cfg *server.Config, follows string, image *imageenv.Setup) error {
	shown := struct {
		Image      string   `json:"image,omitempty"`
		File       string   `json:"file,omitempty"`
		Clients    string   `json:"clients,omitempty"`
		TLSClients string   `json:"tlsClients,omitempty"`
		Admin      string   `json:"admin,omitempty"`
		Metrics    string   `json:"metrics,omitempty"`
		TLSMetrics string   `json:"tlsMetrics,omitempty"`
		DataDir    string   `json:"dataDir"`
		LogDir     string   `json:"logDir,omitempty"`
		ID         int64    `json:"myid,omitempty"`
		Members    []string `json:"members,omitempty"`
		LevelLimit int      `json:"levelLimit,omitempty"`
		Follows    string   `json:"follows,omitempty"`
		Backups    string   `json:"backups,omitempty"`
		Audit      string   `json:"audit,omitempty"`
		logins
	}{
		image.Image, image.File, cfg.Listen, cfg.TLS.Listen, cfg.Monitoring.AdminListen, cfg.Monitoring.MetricsListen, cfg.Monitoring.MetricsTLSListen,
		cfg.DataDir, cfg.LogDir, cfg.Ensemble.ID, cfg.Ensemble.Members, cfg.LevelLimit, follows, cfg.Backups.Dir, "", loginsOf(cfg),
	}
	if cfg.Audit.Enabled {
		shown.Audit = cmp.Or(cfg.Audit.File, "the log")
	}
	var lines []string
	show := func(label, value string) {
		if value != "" {
			lines = append(lines, fmt.Sprintf("%-12s %s", label, value))
		}
	}
	if shown.Image != "" {
		show("image", shown.Image+", by "+image.Because)
	}
	show("file", shown.File)
	show("clients", shown.Clients)
	show("TLS clients", shown.TLSClients)
	show("SASL", shown.SASL)
	show("logins", shown.Logins)
	show("peer logins", shown.PeerLogins)
	show("admin", shown.Admin)
	show("metrics", shown.Metrics)
	show("TLS metrics", shown.TLSMetrics)
	show("data", shown.DataDir)
	show("log", shown.LogDir)
	show("follows", shown.Follows)
	show("backups", shown.Backups)
	show("audit", shown.Audit)
	if shown.LevelLimit != 0 {
		show("level limit", fmt.Sprint(shown.LevelLimit))
	}
	if len(shown.Members) > 0 {
		show("myid", fmt.Sprint(shown.ID))
	}
	for _, line := range shown.Members {
		show("member", line)
	}
	return app.Print(shown, lines...)
}

// serve runs a server until ctx ends, which is not an error, or the server fails.
func serve(ctx context.Context, cfg server.Config, hangups <-chan os.Signal) error {
	queue := logqueue.New(cfg.Logger.Handler()) // the server shares it
	defer queue.Flush()
	cfg.Logger = slog.New(queue)

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fitToSmallMachine()
	share := gcpace.Small
	if cfg.Follow != nil {
		share = gcpace.Large
	}
	background.Go(func() { gcpace.Run(ctx, share) })

	notify := newNotifier(cfg.Logger)
	notify.starting()
	srv, err := server.Start(ctx, cfg)
	if err != nil {
		if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
			return nil
		}
		return err
	}
	if err := recordID(&cfg); err != nil {
		cfg.Logger.Warn("cannot write myid, which the commands for a stopped server read", "error", err)
	}
	attrs := []any{"version", version.Server(), "data", cfg.DataDir}
	for _, port := range [][2]string{
		{"addr", srv.Addr()}, {"tls", srv.TLSAddr()}, {"admin", srv.AdminAddr()},
		{"metrics", srv.MetricsAddr()}, {"tls_metrics", srv.MetricsTLSAddr()},
	} {
		if port[1] != "" {
			attrs = append(attrs, port[0], port[1])
		}
	}
	cfg.Logger.Info("listening", append(attrs, "processors", runtime.GOMAXPROCS(0))...)
	notify.started(ctx, srv, &cfg, background.Go)
	for {
		select {
		case <-hangups:
			notify.reloading()
			reload, cancel := context.WithTimeout(ctx, reloadTimeout)
			_, _ = srv.Reload(reload) // it logs what came of it
			cancel()
			notify.reloaded()
		case <-ctx.Done():
			notify.stopping()
			cfg.Logger.Info("stopping")
			return srv.Close()
		case <-srv.Done():
			return srv.Close()
		}
	}
}
