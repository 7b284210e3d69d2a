// The command line of pmix-watch.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "base/text.h"
#include "cli/base/system.h"
#include "cli/base/terminal.h"
#include "cli/commands/commands.h"

namespace pmix_watch::cli {
namespace {

constexpr const char* overview = R"(Examples:
  pmix-watch show 4711             why did my job die?
  pmix-watch status 4711           is it stuck, or just slow?
  pmix-watch slow 4711             which rank or node slows it down?
  pmix-watch list -S now-7days --verdict stalled
  pmix-watch check -N4             is MPI start-up healthy here?
  pmix-watch summary -a            which node keeps causing this?
  pmix-watch summary -a --try      which limits are safe here?

To have a step watched, give srun, sbatch or salloc the option --pmix-watch.
Exit codes: 0 done, 1 nothing to show or a check failed, 2 bad usage, 3 could not read or write.)";

// As in Slurm's commands, the last of a repeated option wins.
CLI::Option* add_text(CLI::App& command, const char* names, std::string& text, const char* kind,
                      const char* help) {
    return command.add_option(names, text, help)->type_name(kind)->take_last();
}

void add_list(CLI::App& command, const char* names, std::vector<std::string>& list, const char* kind,
              const char* help) {
    command.add_option(names, list, help)->type_name(kind)->allow_extra_args(false);
}

void add_dir(CLI::App& command, std::string& dir) {
    add_text(command, "-d,--dir,--report-dir", dir, "DIR",
             "Where the records are, if not in the site's report_dir")
        ->envname("SLURM_PMIX_WATCH_DIR");
}

void add_users(CLI::App& command, SelectionOptions& options) {
    add_list(command, "-u,--user,--uid", options.users, "USERS",
             "These users; by default you, or all for root");
    command.add_flag("-a,--allusers", options.all_users, "All users whose records you may read");
    add_dir(command, options.dir);
}

void add_verdicts(CLI::App& command, SelectionOptions& options) {
    add_list(command, "-s,--verdict", options.verdicts, "VERDICTS",
             "Any of running, healthy, degraded, stalled, failed, cancelled, unknown");
}

void add_selection(CLI::App& command, SelectionOptions& options, const char* start_help) {
    add_list(command, "-j,--jobs", options.jobs, "JOBS", "These jobs or steps, from any time");
    add_text(command, "-S,--starttime", options.start, "TIME", start_help);
    add_text(command, "-E,--endtime", options.end, "TIME", "Steps that started before this");
    add_list(command, "-N,--nodelist", options.nodes, "NODES", "Steps that ran on any of these nodes");
    add_list(command, "-r,--partition", options.partitions, "NAMES", "Steps in these partitions");
    add_verdicts(command, options);
    command.add_flag("-l,--limit-reached", options.limit_reached,
                     "Steps that were killed, or would have been");
    add_users(command, options);
}

void declare(CLI::App& command, ShowOptions& options) {
    command.add_option("JOB", options.target, "4711, 4711.0, 4711.batch, 4711_3, 4711+1, or a record's file")
        ->type_name("")
        ->required();
    command.add_flag("--json", options.json, "Print the record itself");
    add_text(command, "--html", options.html, "FILE", "Write one self-contained page, for a ticket");
    command.add_flag("-D,--duplicates", options.duplicates, "Include the earlier runs of a requeued job");
    add_dir(command, options.dir);
}

void declare(CLI::App& command, ListOptions& options) {
    add_selection(command, options.selection,
                  "Steps that ran after this, such as now-7days; by default today");
    add_list(command, "-o,--format", options.format, "FIELDS",
             "Fields to print, such as JobID,JobName%30,Verdict");
    command.add_flag("-e,--helpformat", options.help_format, "List the fields");
    command.add_flag("-n,--noheader", options.no_header, "Print no header");
    command.add_flag("-P,--parsable2", options.parsable, "Separate fields with '|'");
    command.add_flag("--json", options.json, "Print a JSON array, by default with every field");
}

void declare(CLI::App& command, StatusOptions& options) {
    command.add_option("JOB", options.target, "4711, 4711.0, 4711.batch, 4711_3 or 4711+1")->type_name("");
    command.add_flag("-a,--all", options.all, "A line for each launch of every job that you may ask")
        ->excludes("JOB");
    command.add_flag("--json", options.json, "Print a record for each launch");
}

void declare(CLI::App& command, SlowOptions& options) {
    command.add_option("JOB", options.target, "4711, 4711.0, 4711.batch, 4711_3 or 4711+1")
        ->type_name("")
        ->required();
    add_text(command, "--for", options.duration, "DURATION",
             "How long to sample; by default 1m, and 10m at most");
    command.add_flag("--json", options.json, "Print a record for each launch");
}

void declare(CLI::App& command, CheckOptions& options) {
    add_text(command, "-N,--nodes", options.node_count, "COUNT",
             "By default the whole allocation, or up to 4");
    add_text(command, "-w,--nodelist", options.node_list, "NODES", "Test these nodes");
    add_text(command, "-p,--partition", options.partition, "NAME", "Allocate in this partition");
    add_text(command, "-A,--account", options.account, "NAME", "Charge this account");
    add_text(command, "--jobid", options.job, "JOB", "Run in this existing allocation");
    add_text(command, "--mpi", options.mpi, "TYPE", "Slurm's PMIx plugin; by default pmix");
    add_text(command, "--timeout", options.timeout, "DURATION", "For the test on the nodes; by default 60s");
    add_text(command, "--wait", options.wait, "DURATION", "For an allocation; by default 60s");
    add_text(command, "--torch", options.torch, "PYTHON",
             "Test hangs of this Python's PyTorch, in place of MPI");
    command.add_flag("--hook", options.hook, "Also run on_stall on each node, with the event `test`")
        ->excludes("--torch");
    command.add_flag("-v,--verbose", options.verbose, "Print every node's times, not just the slowest 16");
    command.add_option("SRUN_OPTIONS", options.srun_options, "After --, more options for srun")
        ->type_name("");
}

void declare(CLI::App& command, SummaryOptions& options) {
    add_selection(command, options.selection, "Steps that ran after this; by default now-30days");
    command
        .add_option_function<std::string>(
            "--prometheus", [&](const std::string& file) { options.prometheus = file.empty() ? "-" : file; },
            "Print Prometheus's text format, or replace FILE with it")
        ->type_name("[FILE]")
        ->expected(0, 1);
    add_text(command, "--html", options.html, "FILE", "Write one self-contained page")
        ->excludes("--prometheus");
    add_text(command, "--by", options.by, "KEY", "A line for each user, account, partition or command")
        ->excludes("--prometheus");
    command
        .add_option_function<std::vector<std::string>>(
            "--try",
            [&](const std::vector<std::string>& limits) { options.limits_to_try = join(limits, " "); },
            "What limits such as idle=2h,busy=12h would have killed; without any, propose some")
        ->type_name("[LIMITS]")
        ->expected(0, 8)
        ->excludes("--prometheus", "--html", "--by");
}

void declare(CLI::App& command, PruneOptions& options) {
    add_text(command, "--older-than", options.older_than, "AGE", "Such as 90d or 12w, or a date")->required();
    command.add_flag("-n,--dry-run", options.dry_run, "Name the records, and remove nothing");
    command.add_flag("-v,--verbose", options.verbose, "Name each record that is removed");
    add_verdicts(command, options.selection);
    add_users(command, options.selection);
}

ExitCode run(int argc, char** argv) {
    CLI::App app("Says why an MPI or PyTorch step under Slurm hung or failed, and who held it up.",
                 "pmix-watch");
    app.set_version_flag("-V,--version", "pmix-watch " PMIX_WATCH_VERSION);
    app.get_formatter()->column_width(32);
    app.require_subcommand(0, 1);

    std::optional<ExitCode> result;
    const auto add = [&]<class Options>(const char* name, ExitCode (*action)(const Options&),
                                        const char* help) {
        CLI::App& command = *app.add_subcommand(name, help);
        const auto options = std::make_shared<Options>();
        declare(command, *options);
        command.callback([&result, action, options] { result = action(*options); });
    };
    add("show", show, "Explain a step: cause, suspects, stacks and advice");
    add("list", list, "Print a line for each step, as sacct does");
    add("status", status, "Say what each rank of a running step is doing now");
    add("slow", slow, "Sample a running step, and name the rank that the others wait for");
    add("check", check, "Test the cluster as an MPI or PyTorch job would meet it");
    add("summary", summary, "Count stalls, node-hours saved and suspect nodes over a period");
    add("prune", prune, "Remove old records");
    app.footer(overview);  // after the subcommands, which would inherit it

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return ExitCode::ok;
    } catch (const CLI::ParseError& error) {
        const std::string command =
            app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + ' ';
        throw Failure(ExitCode::usage, std::string(error.what()) + "; see pmix-watch " + command + "--help");
    }
    if (!result) fputs(app.help().c_str(), stderr);
    if (fflush(stdout) != 0 || ferror(stdout) != 0)
        throw Failure(ExitCode::trouble, "cannot write the output: " + error_text());
    return result.value_or(ExitCode::usage);
}

}  // namespace
}  // namespace pmix_watch::cli

int main(int argc, char** argv) {
    using namespace pmix_watch::cli;
    try {
        return static_cast<int>(run(argc, argv));
    } catch (const Failure& failure) {
        note(failure.what());
        return static_cast<int>(failure.code);
    } catch (const std::exception& error) {
        note(error.what());
        return static_cast<int>(ExitCode::trouble);
    }
}
