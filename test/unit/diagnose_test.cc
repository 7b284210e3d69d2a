// Each finding, beside the nearest case that must not give it.
#include "judge/diagnose.h"

#include <csignal>

#include "catch.h"
#include "judge/deaths.h"
#include "model/names.h"
#include "steps.h"

using namespace pmix_watch;

namespace {

const Circumstances pmix{Launcher::srun, "pmix", "24.11.5"};
const Condition failed_in_init = exited(1, Stage::unconnected);

// The findings and then the suspects, such as "rank_absent library_skew(warning) @2".
std::string found(Situation situation, const View& step, const Circumstances& how = pmix) {
    const Diagnosis diagnosis = diagnose(step, how, situation);
    std::vector<std::string> parts;
    for (const Finding& finding : diagnosis.findings) {
        CHECK_FALSE(finding.advice.empty());
        CHECK(finding.summary.ends_with('.'));
        parts.push_back(finding.code);
        if (finding.severity != Severity::error)
            parts.back() += '(' + std::string(name(finding.severity)) + ')';
    }
    if (diagnosis.suspects.count > 0) parts.push_back('@' + diagnosis.suspects.ranks.text());
    return join(parts, " ");
}

std::string in_stall(const View& step, const Circumstances& how = pmix) {
    return found(Situation::stalled, step, how);
}
std::string in_failure(const View& step, const Circumstances& how = pmix) {
    return found(Situation::failed, step, how);
}
std::string in_health(const View& step, const Circumstances& how = pmix) {
    return found(Situation::going_well, step, how);
}

Finding leading(const View& step, Situation situation = Situation::stalled, const Circumstances& how = pmix) {
    return diagnose(step, how, situation).findings.at(0);
}

View seen_on(size_t rank, View step, const Fact& fact, Millis age = 1h) {
    step.add(fact, Members::of_node(node_of(rank), age));
    return step;
}

// n1 is 10.0.0.1 and n2 is 10.0.0.2, where port 5000 listens.
View networked(const std::vector<Condition>& ranks) {
    View step = seen_on(0, step_of(ranks), fact::HasAddress{"10.0.0.1", "eth0"});
    step = seen_on(1, step, fact::HasAddress{"10.0.0.2", "eth0"});
    return seen_on(1, step, fact::Listens{5000});
}

View deaths(const std::vector<std::pair<Condition, Millis>>& ranks_and_ages) {
    View step;
    for (const auto& [condition, age] : ranks_and_ages)
        step.merge(node_view(step.rank_count, condition, age));
    return step;
}

Fact daemon_exit(Exit::Kind kind, int value) {
    return fact::DaemonExit{"orted", Exit{kind, value}};
}

}  // namespace

TEST_CASE("a healthy or merely cancelled step has no findings") {
    CHECK(in_health(step_of({exited(0), exited(0)})).empty());
    CHECK(found(Situation::cancelled, step_of({killed_by(SIGTERM), killed_by(SIGTERM)})).empty());
}

TEST_CASE("rank_absent") {
    const View step = step_of({waiting(), asleep(), waiting()});
    CHECK(in_stall(step) == "rank_absent @1");
    CHECK(leading(step).summary == "Rank 1 never reached the MPI_Allreduce that 2 ranks wait in.");
    CHECK(leading(step).who.nodes == "n2");
    // Suspects are those that are waited for, even if they are the most.
    CHECK(in_stall(step_of({waiting(), computing(), computing()})) == "rank_absent @1-2");
    CHECK(in_stall(step_of({exited(0), asleep()})) == "rank_absent @1");
    CHECK(in_stall(step_of({asleep(), asleep()})) == "rank_absent");
    CHECK(in_stall(step_of({waiting(), unreadable(computing())})) == "deadlock");
}

TEST_CASE("rank_not_connected") {
    const View step = step_of({in_init(), asleep(Stage::unconnected)});
    CHECK(in_stall(step) == "rank_not_connected @1");
    CHECK(leading(step).evidence.at("connected") == "1 of 2");
    CHECK(in_stall(step_of({in_init(), in_init()})) == "deadlock");
    CHECK(in_stall(step_of({in_init(), asleep(Stage::unconnected), exited(0, Stage::unconnected)})) ==
          "rank_exited @2");
}

TEST_CASE("rank_stopped") {
    CHECK(in_stall(step_of({waiting(), stopped(), asleep()})) == "rank_stopped @1");
    CHECK(in_stall(step_of({waiting(), stopped(), killed_by(SIGSEGV)})) == "rank_exited @2");
}

TEST_CASE("rank_exited in a stall") {
    const View step = step_of({waiting(), killed_by(SIGKILL)});
    CHECK(in_stall(step) == "rank_exited @1");
    CHECK(leading(step).evidence.at("signal") == "9");
    CHECK_THAT(leading(step).advice, Contains("out-of-memory"));
    CHECK(in_stall(step_of({waiting(), exited(0)})) == "rank_exited @1");
    // A rank that is done is no suspect while another holds things up.
    CHECK(in_stall(step_of({waiting("MPI_Recv"), asleep(), exited(0)})) == "rank_absent @1");
}

TEST_CASE("rank_exited names the first to die") {
    CHECK(in_failure(deaths({{exited(1), 1s}, {exited(1), 5s}, {killed_by(SIGKILL), 1s}})) ==
          "rank_exited @1");
    // A crashing rank prints a backtrace first, so its victims may be seen to die before it.
    CHECK(in_failure(deaths({{killed_by(SIGKILL), 1500ms}, {killed_by(SIGSEGV), 1s}})) == "rank_exited @1");
    CHECK(in_failure(deaths({{exited(1), 9s}, {killed_by(SIGSEGV), 1s}})) == "rank_exited @0");
    CHECK(in_failure(deaths({{exited(1), 1001ms}, {exited(1), 1s}})) == "rank_exited");
}

TEST_CASE("a cancel that reaches the nodes unevenly is not taken for one rank's death") {
    const auto verdict_after = [](Millis lead) {
        const Condition struck = killed_by(SIGKILL);
        return verdict_at_end(deaths({{struck, 1s + lead}, {struck, 1s}}), false);
    };
    CHECK(verdict_after(700ms) == Verdict::cancelled);
    CHECK(verdict_after(1s) == Verdict::failed);
}

TEST_CASE("a cancelled step has no suspect, and only a death from before the cancel is told") {
    const auto after_cancel = [](const Condition& first, Millis age, std::optional<Millis> since_cancel) {
        const Diagnosis diagnosis = diagnose(deaths({{killed_by(SIGKILL), 1s}, {first, age}}),
                                             {.since_job_ended = since_cancel}, Situation::cancelled);
        CHECK(diagnosis.suspects.empty());
        return diagnosis.findings.empty() ? "" : diagnosis.findings.front().who.ranks;
    };
    CHECK(after_cancel(exited(1), 1h, 30s) == "1");
    CHECK(after_cancel(killed_by(SIGSEGV), 1h, std::nullopt) == "1");
    CHECK(after_cancel(killed_by(SIGTERM), 30s, 30s).empty());
    CHECK(after_cancel(exited(1), 30s, std::nullopt).empty());
}

TEST_CASE("rank_exited names one that left just before the rest were killed") {
    const Condition left = exited(0, Stage::connected);
    CHECK(in_failure(deaths({{killed_by(SIGKILL), 1s}, {left, 1100ms}})) == "rank_exited @1");
    CHECK(in_failure(deaths({{killed_by(SIGKILL), 1s}, {left, 1min}})) == "rank_exited @0");
    CHECK(in_failure(deaths({{killed_by(SIGPIPE), 1s}, {left, 1100ms}})) == "rank_exited @1");
    CHECK(in_failure(deaths({{killed_by(SIGPIPE), 1s}, {left, 1min}})) == "rank_exited @0");
    CHECK(in_failure(deaths({{exited(1), 1s}, {left, 1100ms}})) == "rank_exited @0");
}

TEST_CASE("rank_exited names one that left before a peer died of sending to it") {
    const Condition left = exited(0, Stage::connected);
    const Condition victim = GENERATE(killed_by(SIGPIPE), exited(14));
    CHECK(in_stall(deaths({{victim, 1min}, {waiting(), 1h}, {left, 2min}})) == "rank_exited @2");
    CHECK(in_stall(deaths({{victim, 2min}, {waiting(), 1h}, {left, 1min}})) == "rank_exited @0");
    CHECK(in_stall(deaths({{killed_by(SIGKILL), 1min}, {waiting(), 1h}, {left, 2min}})) == "rank_exited @0");
    // That one may have finished, and the other have written to a pipe of its own.
    CHECK(in_stall(deaths({{victim, 1min}, {waiting("MPI_Finalize"), 1h}, {left, 2min}})) ==
          "rank_exited @0");
    CHECK_THAT(leading(deaths({{victim, 1s}, {left, 1min}}), Situation::failed).advice,
               Contains("If it was sending to rank 1,"));
}

TEST_CASE("rank_aborted") {
    const View step = step_of({killed_by(SIGKILL), killed_by(SIGKILL)});
    CHECK(in_failure(with(step, fact::Aborted{}, 1)) == "rank_aborted @1");
    CHECK(in_failure(seen_on(1, step, fact::Aborted{})) == "rank_aborted");
    CHECK(in_failure(step).empty());

    const View with_its_code = seen_on(1, step_of({killed_by(SIGKILL), exited(3)}), fact::Aborted{});
    CHECK(in_failure(seen_on(0, with_its_code, fact::Aborted{})) == "rank_aborted @1");
}

TEST_CASE("a rank that is killed alone comes before a crash, if others were spared") {
    const std::pair<Condition, Millis> killed{killed_by(SIGKILL), 3000ms},
        crashed{killed_by(SIGSEGV), 3050ms};
    CHECK(in_stall(deaths({{waiting(), 3s}, crashed, killed})) == "rank_exited @2");
    CHECK(in_failure(deaths({{killed_by(SIGKILL), 0ms}, crashed, killed})) == "rank_exited @2");
    CHECK(in_failure(deaths({{killed_by(SIGKILL), 2900ms}, crashed, killed})) == "rank_exited @1");
}

TEST_CASE("ranks that are struck when one has left are not the suspects of a launcher that lingers") {
    CHECK(in_stall(deaths({{killed_by(SIGTERM), 2s}, {exited(0), 3s}})) == "rank_exited @1");
}

TEST_CASE("a launcher's own code tells an abort, a stop and a lost rank apart") {
    const auto ending = [](Launcher launcher, const View& ranks, int code) {
        const Fact launcher_exit = code == 0 ? Fact(fact::LauncherSucceeded{})
                                             : Fact(fact::LauncherExit{{"mpirun", {Exit::Kind::code, code}}});
        const auto [verdict, diagnosis] =
            outcome_of(seen_on(0, ranks, launcher_exit, 0ms), {launcher}, false);
        return std::string(name(verdict)) +
               (diagnosis.findings.empty() ? "" : ' ' + diagnosis.findings[0].code);
    };
    const View killed = deaths({{killed_by(SIGKILL), 1s}, {killed_by(SIGKILL), 20ms}});
    CHECK(ending(Launcher::hydra, killed, 3) == "failed rank_aborted");
    CHECK(ending(Launcher::hydra, killed, SIGKILL) == "failed rank_exited");

    const View terminated = deaths({{killed_by(SIGTERM), 1s}, {killed_by(SIGTERM), 20ms}});
    CHECK(ending(Launcher::openmpi, terminated, 1) == "cancelled");
    CHECK(ending(Launcher::openmpi, terminated, 128 + SIGTERM) == "failed rank_exited");

    const View overtaken = deaths({{killed_by(SIGTERM), 30ms}, {exited(14, Stage::connected), 20ms}});
    CHECK(ending(Launcher::openmpi, overtaken, 1) == "cancelled");
    CHECK(ending(Launcher::openmpi, overtaken, 14).starts_with("failed"));

    const View survived = deaths({{killed_by(SIGKILL), 1min}, {exited(0), 1s}});
    CHECK(ending(Launcher::openmpi, survived, 0) == "degraded rank_exited");
    CHECK(ending(Launcher::openmpi, survived, 128 + SIGKILL) == "failed rank_exited");
}

TEST_CASE("a rank that aborts on losing its peer is not the cause, however soon it does") {
    const View step = deaths({{exited(14, Stage::connected), 20ms}, {exited(3, Stage::connected), 30ms}});
    CHECK(in_failure(seen_on(0, step, fact::Aborted{})) == "rank_exited @1");
    CHECK(in_failure(seen_on(1, step, fact::Aborted{})) == "rank_aborted @1");
}

TEST_CASE("where mpiexec is not seen, one proxy that leaves by itself shows an abort") {
    const auto ending = [](const Condition& first_proxy, const Condition& second_rank) {
        View step = deaths({{killed_by(SIGKILL), 20ms}, {second_rank, 10ms}});
        step = seen_on(0, step, fact::DaemonExit{"proxy", first_proxy.exit.value_or(Exit())}, 10ms);
        step = seen_on(1, step, fact::DaemonExit{"proxy", {Exit::Kind::signal, SIGKILL}}, 10ms);
        const auto [verdict, diagnosis] = outcome_of(step, {Launcher::hydra}, false);
        return std::string(name(verdict)) +
               (diagnosis.findings.empty() ? "" : ' ' + diagnosis.findings[0].code);
    };
    const Condition left_running{.state = RankState::gone, .stage = Stage::connected, .exit = Exit{}};
    CHECK(ending(exited(7), killed_by(SIGKILL)) == "failed rank_aborted");
    CHECK(ending(killed_by(SIGKILL), killed_by(SIGKILL)) == "cancelled");
    CHECK(ending(exited(7), left_running) != "failed rank_aborted");
}

TEST_CASE("a rank that came after PMIx gave up was late, however it then ended") {
    View step = with(step_of({waiting(), killed_by(SIGSEGV)}), fact::Late{5s}, 1, 14s);
    step.wireup.first_connect = 1s;
    CHECK(in_stall(step) == "rank_not_connected @1");
    step.wireup.first_connect = 13s;
    CHECK(in_stall(step) == "rank_exited @1");
}

TEST_CASE("one call from two places is a mismatch, and from one place no fault of the order of calls") {
    Condition here = waiting(), elsewhere = waiting();
    here.stack = {{"solve", "a.c", 1}};
    elsewhere.stack = {{"clean_up", "a.c", 9}};
    CHECK(in_stall(step_of({here, elsewhere, here})) == "collective_mismatch @1");
    CHECK(in_stall(step_of({here, elsewhere})) == "deadlock");
    CHECK(leading(step_of({here, here})).advice.starts_with("Every rank has come to the call"));
}

TEST_CASE("a rank that still writes inside a call is named as such") {
    Condition writing = computing();
    writing.call = call_named("MPI_File_write_all");
    writing.reason = Reason::data_moves;
    CHECK(leading(step_of({writing, waiting("MPI_File_close")})).summary ==
          "Rank 0 still writes in MPI_File_write_all, and 1 rank waits in MPI_File_close.");
}

TEST_CASE("exit_hang") {
    CHECK(in_stall(step_of({exited(0), asleep(Stage::finalized)})) == "exit_hang @1");
    CHECK(in_stall(step_of({asleep(), asleep(Stage::finalized)})) == "rank_absent @0");
}

TEST_CASE("early_finalize") {
    CHECK(in_stall(step_of({waiting(), waiting("MPI_Finalize")})) == "early_finalize @1");
    CHECK(in_stall(step_of({waiting(), asleep(Stage::finalized)})) == "early_finalize @1");
    CHECK(in_stall(step_of({asleep(), waiting("MPI_Finalize")})) == "rank_absent @0");
}

TEST_CASE("collective_mismatch") {
    const View step = step_of({waiting(), waiting("MPI_Barrier"), waiting()});
    CHECK(in_stall(step) == "collective_mismatch @1");
    CHECK(leading(step).summary == "Rank 1 called MPI_Barrier where 2 ranks called MPI_Allreduce.");
    CHECK(in_stall(step_of({waiting(), waiting("MPI_Barrier")})) == "collective_mismatch");
    CHECK(in_stall(step_of({waiting(), waiting("MPI_Recv"), waiting()})) == "deadlock @1");
}

TEST_CASE("deadlock") {
    const View step = step_of({waiting("MPI_Recv"), waiting("MPI_Recv"), waiting("MPI_Send")});
    CHECK(in_stall(step) == "deadlock");
    CHECK_THAT(leading(step).summary, Contains("singles out no rank"));
    CHECK(in_stall(step_of({polling(), polling()})) == "deadlock");
    View incomplete = step;
    incomplete.missing.insert("n4");
    CHECK_THAT(leading(incomplete).summary, !Contains("Every rank"));
}

TEST_CASE("het_node_order") {
    const View step = seen_on(0, step_of({killed_by(SIGKILL), killed_by(SIGKILL)}), fact::NodeMisplaced{});
    const Circumstances old_slurm{Launcher::srun, "pmix", "22.05.8", true};
    CHECK(in_failure(step, old_slurm) == "het_node_order");
    CHECK(in_failure(step).empty());
    CHECK(in_failure(step, {Launcher::srun, "pmi2", "22.05.8", true}).empty());
    const View crashed = deaths({{killed_by(SIGKILL), 1s}, {killed_by(SIGSEGV), 9s}});
    CHECK(in_failure(seen_on(0, crashed, fact::NodeMisplaced{}), old_slurm) == "rank_exited @1");
}

TEST_CASE("nested_srun") {
    const Fact pending = fact::SrunPending{"srun orted"};
    CHECK(found(Situation::cancelled, seen_on(0, {}, pending, 1s)) == "nested_srun");
    CHECK(found(Situation::cancelled, seen_on(0, {}, pending, 999ms)).empty());
}

TEST_CASE("daemon_died and launcher_failed") {
    const View step = step_of({killed_by(SIGKILL), killed_by(SIGKILL)});
    const View crashed = seen_on(1, step, daemon_exit(Exit::Kind::signal, SIGSEGV));
    CHECK(in_failure(crashed) == "daemon_died");
    CHECK(leading(crashed, Situation::failed).who.nodes == "n2");
    CHECK(in_failure(seen_on(1, seen_on(1, {}, daemon_exit(Exit::Kind::code, 1)), fact::RanksUnseen{})) ==
          "daemon_died");
    CHECK(in_failure(seen_on(1, step, daemon_exit(Exit::Kind::code, 1))) == "launcher_failed");
    // A daemon that reports its rank's failure is a consequence.
    CHECK(in_failure(seen_on(1, step_of({exited(0), exited(3)}), daemon_exit(Exit::Kind::code, 3))) ==
          "rank_exited @1");
}

TEST_CASE("library_skew") {
    const auto loading = [](const std::string& path, const std::string& build) {
        View step = step_of({waiting(), asleep(), waiting()});
        for (const size_t rank : {0, 1}) step = seen_on(rank, step, fact::Library{"libmpi.so", "/a", "aa11"});
        return seen_on(2, step, fact::Library{"libmpi.so", path, build});
    };
    CHECK(in_stall(loading("/b", "bb22")) == "rank_absent library_skew(warning) @1");
    CHECK(diagnose(loading("/b", "bb22"), pmix, Situation::stalled).findings.at(1).who.nodes == "n3");
    CHECK(in_stall(loading("/b", "aa11")) == "rank_absent @1");
    CHECK(in_health(loading("/b", "bb22")).empty());
}

TEST_CASE("launcher_mismatch") {
    const Fact open_mpi = fact::MpiLibrary{"Open MPI", "/lib/libmpi.so.40"};
    const View step = with(step_of({failed_in_init, failed_in_init}), open_mpi);
    CHECK(in_failure(step, {Launcher::srun, ""}) == "launcher_mismatch");
    CHECK(in_failure(step, {Launcher::hydra}) == "launcher_mismatch");
    CHECK_THAT(leading(step, Situation::failed, {Launcher::hydra}).advice, Contains("--mpi=pmix"));
    CHECK(in_failure(step) == "rank_exited");
}

TEST_CASE("singletons") {
    const Fact mpich = fact::MpiLibrary{"MPICH", "/lib/libmpich.so.12"};
    const Condition done = exited(0, Stage::unconnected);
    const View step = with(step_of({done, done}), mpich);
    CHECK(in_health(step) == "singletons(warning)");
    CHECK_THAT(leading(step, Situation::going_well).advice, Contains("--mpi=pmi2"));
    CHECK(in_health(step, {Launcher::srun, "pmi2"}).empty());
    CHECK(in_health(with(step, fact::PmixLibrary{"/lib/libpmix.so.2"})).empty());
    CHECK(in_health(with(step_of({done}), mpich)).empty());
    CHECK(in_health(with(step_of({exited(0), exited(0)}), mpich)).empty());
}

TEST_CASE("name_mismatch") {
    const View step = networked({in_init(), in_init()});
    for (const char* address : {"127.0.1.1", "10.0.0.2", ""})
        CHECK(in_stall(seen_on(1, step, fact::Resolves{"n1", address})) == "name_mismatch");
    CHECK(in_stall(seen_on(1, step, fact::ReverseName{"10.0.0.1", "old"})) == "name_mismatch");
    CHECK(in_stall(seen_on(1, step, fact::Resolves{"n1", "10.0.0.1"})) == "deadlock");
    // Debian puts a host's own name on loopback.
    CHECK(in_stall(seen_on(0, step, fact::Resolves{"n1", "127.0.1.1"})) == "deadlock");
    CHECK(in_stall(seen_on(1, networked({waiting(), asleep()}), fact::Resolves{"n1", ""})) ==
          "rank_absent @1");
}

TEST_CASE("wrong_interface") {
    const Fact bridge = fact::HasAddress{"172.17.0.1", "docker0"};
    const Fact dialled = fact::TalksToSelf{"172.17.0.1", "docker0"};
    const View one_bridge = seen_on(0, networked({waiting(), waiting()}), bridge);
    const View two_bridges = seen_on(1, one_bridge, bridge);
    CHECK(in_stall(with(two_bridges, dialled)) == "wrong_interface");
    CHECK(in_stall(with(one_bridge, dialled)) == "deadlock");
    CHECK(in_stall(two_bridges) == "deadlock");
}

TEST_CASE("connect_blocked") {
    const Fact attempt = fact::ConnectFailed{"10.0.0.2", 5000};
    const View step = networked({waiting(), waiting()});
    CHECK(in_stall(with(step, attempt)) == "connect_blocked");
    CHECK(leading(with(step, attempt)).evidence ==
          std::map<std::string, std::string>{
              {"source", "n1"}, {"target", "n2"}, {"address", "10.0.0.2"}, {"port", "5000"}});
    const Fact refusal = fact::ConnectFailed{"10.0.0.2", 0, true};
    CHECK(in_stall(with(step, fact::ConnectFailed{"10.0.0.2"})) == "deadlock");
    CHECK(in_stall(with(step, refusal)) == "connect_blocked");
    CHECK(in_stall(with(networked({waiting(), asleep()}), refusal)) == "rank_absent @1");
    CHECK(in_stall(with(step, fact::ConnectFailed{"10.0.0.2", 80})) == "deadlock");
    CHECK(in_stall(with(step, fact::ConnectFailed{"192.0.2.1", 5000})) == "deadlock");
    CHECK(in_stall(with(networked({waiting(), killed_by(SIGSEGV)}), attempt)) == "rank_exited @1");
    CHECK(in_stall(with(networked({killed_by(SIGSEGV), waiting()}), attempt)) == "rank_exited @0");
    CHECK(in_failure(with(networked({killed_by(SIGKILL), exited(0, Stage::connected)}), attempt)) ==
          "rank_exited @1");
    CHECK(in_failure(with(networked({exited(0, Stage::connected), killed_by(SIGKILL)}), attempt)) ==
          "rank_exited @0");
    CHECK(in_stall(with(networked({exited(0, Stage::connected), waiting()}), attempt)) == "rank_exited @0");
    CHECK(in_failure(with(networked({exited(1, Stage::connected), killed_by(SIGKILL)}), attempt)) ==
          "connect_blocked");
}

TEST_CASE("a step that was only killed has failed only if a call shows a firewall's traces") {
    const View killed =
        seen_on(1, networked({killed_by(SIGKILL), killed_by(SIGKILL)}), fact::Listens{6000, true});
    for (const uint16_t port : std::array<uint16_t, 3>{0, 5000, 6000})
        for (const bool was_filtered : {false, true})
            CHECK(outcome_of(with(killed, fact::ConnectFailed{"10.0.0.2", port, was_filtered}), pmix, false)
                      .verdict == (was_filtered ? Verdict::failed : Verdict::cancelled));
}

TEST_CASE("link_stalled") {
    const View step = networked({waiting(), waiting()});
    const View lossy = with(step, fact::Retransmits{"10.0.0.2", 5000});
    CHECK(in_stall(lossy) == "link_stalled");
    CHECK(leading(lossy).who.nodes == "n[1-2]");
    CHECK(in_stall(with(step, fact::Retransmits{"192.0.2.1", 5000})) == "deadlock");
    CHECK(in_health(lossy).empty());
}

TEST_CASE("pmix_unreachable") {
    const Fact client = fact::PmixLibrary{"/lib/libpmix.so.2"};
    for (const Fact& container :
         std::vector<Fact>{fact::DirHidden{"/var/spool/pmix.1.0"}, fact::UidChanged{0}, fact::Contained{}}) {
        const auto contained = [&](const Condition& rank) {
            return with(with(step_of({exited(0), rank}), client), container, 1);
        };
        CHECK(in_failure(contained(failed_in_init)) == "pmix_unreachable");
        CHECK(in_failure(contained(exited(1))) == "rank_exited @1");
        CHECK(in_health(contained(exited(0))).empty());
    }
}

TEST_CASE("pmix_dir_owner") {
    const Fact lock = fact::DirOwner{"/var/spool/pmix.1.0/dstore_sm.lock", "root", 0660};
    const View step = seen_on(0, step_of({exited(0), exited(0)}), lock);
    CHECK(in_health(step) == "pmix_dir_owner(warning)");
    CHECK(leading(step, Situation::going_well).evidence.at("owner") == "root");
    CHECK(in_stall(seen_on(0, step_of({waiting(), asleep()}), lock)) ==
          "rank_absent pmix_dir_owner(warning) @1");
}

TEST_CASE("no_space leads only where it explains the trouble") {
    const Fact full = fact::NoSpace{"/dev/shm", 0};
    CHECK(in_stall(seen_on(1, step_of({in_init(), in_init()}), full)) == "no_space");
    CHECK(in_failure(seen_on(1, step_of({exited(0), killed_by(SIGBUS)}), full)) == "no_space");
    CHECK(in_failure(seen_on(0, step_of({exited(0), killed_by(SIGBUS)}), full)) ==
          "rank_exited no_space(warning) @1");
    const Condition lost{.state = RankState::gone, .exit = Exit{}};
    const View peer_lost = deaths({{lost, 20ms}, {exited(14, Stage::connected), 30ms}});
    CHECK(in_failure(peer_lost) == "rank_exited @1");
    CHECK(in_failure(seen_on(0, peer_lost, full)) == "no_space");
    CHECK(in_stall(seen_on(1, step_of({waiting(), asleep()}), full)) == "rank_absent no_space(warning) @1");
    CHECK(in_health(seen_on(0, step_of({exited(0, Stage::unconnected)}), full)).empty());
}

TEST_CASE("fd_limit") {
    const Fact reached = fact::FdLimit{100, true};
    CHECK(in_failure(with(step_of({exited(0), exited(1)}), reached, 1)) == "fd_limit @1");
    CHECK(in_health(with(step_of({exited(0), exited(0)}), reached, 1)).empty());
    Condition retrying = computing();
    retrying.call = call_named("MPI_Allreduce");
    retrying.reason = Reason::data_moves;
    CHECK(in_stall(with(step_of({waiting(), retrying}), reached, 1)) == "fd_limit @1");
}

TEST_CASE("the watcher's own trouble says nothing against a job") {
    for (const auto& [fact, code] :
         std::map<Fact, std::string>{{fact::Blind{"perf events", "denied"}, "not_observable"},
                                     {fact::SiteError{"bad setting"}, "bad_site_setting"}}) {
        CHECK(in_health(seen_on(0, step_of({exited(0)}), fact)) == code + "(info)");
        CHECK(in_stall(seen_on(0, step_of({waiting()}), fact)) == "deadlock " + code + "(warning)");
    }
}

TEST_CASE("a cancel that reaches a rank before its MPI_Init, and the others a little later, blames nobody") {
    Condition early = killed_by(SIGKILL);
    early.stage = Stage::unconnected;
    const auto verdict_after = [&](Millis lead) {
        View step = node_view(0, early, lead);
        step.merge(node_view(1, killed_by(SIGKILL), 0s));
        return outcome_of(step, {}, false).verdict;
    };

    CHECK(verdict_after(1s) == Verdict::cancelled);
    CHECK(verdict_after(10s) == Verdict::failed);
}
