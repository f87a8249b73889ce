/* Launchers with real processes. This program is also the runner. */
#include <unistd.h>

#include "engine/base/file.h"
#include "operators/builtins.h"
#include "proto/runner.pb-c.h"
#include "tests/support/suite.h"
#include "worker/runner/runner.h"
#include "worker/supervisor/launch.h"
#include "worker/supervisor/supervisor.h"
#include "worker/supervisor/survey.h"

#define SHELL(script) ((char *[]){"sh", "-c", script, "launcher", NULL})

static uv_loop_t loop;
static struct hosts hosts;
static struct buffer said;
static struct error error;

static void begin(void)
{
    uv_loop_init(&loop);
    hosts = (struct hosts){0};
    ASSERT_OK(hosts_add(&hosts, "127.0.0.1", &error), &error);
    said.size = 0;
}

static const char *finish(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    return buffer_text(&said);
}

static size_t count_words(char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

static void note_answer(void *context, struct survey *survey, const Spate__FromWorker__Surveyed *answer)
{
    (void)context, (void)survey;
    if (answer) {
        ck_assert(answer->id == 5 && answer->n_problems == 2 && answer->has_ipv4 && !answer->has_ipv6);
        ck_assert_str_eq(answer->problems[0], "");
    }
    buffer_append_text(&said, answer ? answer->problems[1] : "abandoned");
}

static struct survey *begin_survey(char **launcher, uint64_t limit_ms)
{
    begin();
    Spate__ToWorker__Survey__Config bare = {.name = "bare"};
    Spate__ToWorker__Survey__Config tried = {
        .name = "tried", .launcher = launcher, .n_launcher = count_words(launcher)};
    Spate__ToWorker__Survey order = {
        .id = 5, .n_configs = 2, .configs = (Spate__ToWorker__Survey__Config *[]){&bare, &tried}};
    return survey_start(
        &(struct survey_config){.loop = &loop, .hosts = &hosts, .limit_ms = limit_ms, .on_done = note_answer},
        &order);
}

static const char *problem_of(char **launcher)
{
    begin_survey(launcher, 600000);
    return finish();
}

START_TEST(a_launcher_is_offered_only_if_a_runner_starts_through_it)
{
    ck_assert_str_eq(problem_of((char *[]){"env", "WORD=two words; $(no shell)", NULL}), "");
    ck_assert_str_eq(problem_of(SHELL("test $SPATE_CONFIG = tried && \"$@\"; exit $?")), "");
    ASSERT_CONTAINS(problem_of((char *[]){"true", NULL}), "it ended without starting the runner");
    ASSERT_CONTAINS(problem_of((char *[]){"/no/such/launcher", NULL}),
                    "status 127: cannot run /no/such/launcher: No such file or directory");
    ASSERT_CONTAINS(problem_of(SHELL("printf 'first\\nno machines left\\n' >&2; exit 3")),
                    "status 3: no machines left");
    ASSERT_CONTAINS(problem_of(SHELL("sh -c 'kill -KILL $$'; exit $?")), "it was killed by SIGKILL");
}
END_TEST

START_TEST(a_launcher_that_hangs_is_ended)
{
    begin_survey(SHELL("sleep 600"), 50);
    ASSERT_CONTAINS(finish(), "it took more than 0.05 seconds");
    survey_abandon(begin_survey(SHELL("sleep 600"), 600000));
    ck_assert_str_eq(finish(), "abandoned");
}
END_TEST

static void note_report(void *context, const Spate__FromWorker *report)
{
    (void)context;
    if (report->body_case == SPATE__FROM_WORKER__BODY_EXITED)
        buffer_printf(&said, "%s: %s\n", report->exited->runner->config, report->exited->cause);
    if (report->body_case == SPATE__FROM_WORKER__BODY_OUTPUT)
        buffer_append(&said, report->output->chunk->text.data, report->output->chunk->text.len);
}

static void do_nothing(void *context)
{
    (void)context;
}

static void wait_for(const char *text)
{
    while (!strstr(buffer_text(&said), text))
        uv_run(&loop, UV_RUN_ONCE);
}

START_TEST(a_worker_tells_the_runners_of_one_attempt_apart_by_their_configuration)
{
    begin();
    struct supervisor supervisor = {.loop = &loop,
                                    .name = "w",
                                    .hosts = &hosts,
                                    .copy_root = scratch_folder(),
                                    .report = note_report,
                                    .on_empty = do_nothing};
    Spate__Source source = SPATE__SOURCE__INIT;
    Spate__RunnerId ids[] = {SPATE__RUNNER_ID__INIT, SPATE__RUNNER_ID__INIT};
    ids[0].config = "one";
    ids[1].config = "../two";
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        char **launcher = SHELL("cd \"$SPATE_COPY_FOLDER\" && pwd && sleep 600");
        Spate__ToWorker__Start start = {
            .runner = &ids[i], .source = &source, .launcher = launcher, .n_launcher = count_words(launcher)};
        supervisor_obey(&supervisor,
                        &(Spate__ToWorker){.body_case = SPATE__TO_WORKER__BODY_START, .start = &start});
    }
    wait_for("/0/for-one\n");
    wait_for("/0/for-..%2Ftwo\n");
    supervisor_obey(&supervisor,
                    &(Spate__ToWorker){.body_case = SPATE__TO_WORKER__BODY_KILL, .kill = &ids[1]});
    wait_for("../two: it was killed by SIGKILL\n");
    struct runner_ids left = {0};
    supervisor_list_runners(&supervisor, &left);
    ck_assert(left.count == 1 && runner_ids_have(&left, &ids[0]));
    runner_ids_fini(&left);
    supervisor_kill_all(&supervisor, "the end");
    ASSERT_CONTAINS(finish(), "one: the end\n");
    supervisor_fini(&supervisor);
}
END_TEST

/* What a launcher is told of one declared path, with the scratch folder as "@". */
static const char *reach_of(const char *folder, Spate__LocalPath__Use use, char *path)
{
    Spate__LocalPath local = {.path = path, .use = use, .folder = (char *)folder};
    struct launch launch = {.paths = (Spate__LocalPath *[]){&local}, .path_count = 1};
    struct arena arena = {0};
    char **environment;
    const char *name = use == SPATE__LOCAL_PATH__USE__READ ? "SPATE_READ_PATHS=" : "SPATE_WRITE_PATHS=";
    said.size = 0;
    if (launch_environment(&launch, "spate", &arena, &environment, &error))
        buffer_append_text(&said, error.message);
    for (; !said.size && *environment; environment++) {
        if (strncmp(*environment, name, strlen(name)) == 0 && strstr(*environment, folder))
            buffer_printf(&said, "@%s", *environment + strlen(name) + strlen(folder));
    }
    arena_fini(&arena);
    return buffer_text(&said);
}

START_TEST(a_launcher_is_told_the_least_that_each_declared_path_needs)
{
    const char *folder = scratch_folder();
    Spate__LocalPath__Use read = SPATE__LOCAL_PATH__USE__READ, write = SPATE__LOCAL_PATH__USE__WRITE;
    ck_assert_int_eq(chdir(folder), 0);
    ASSERT_OK(folder_make("data [old]", 0700, &error) || file_replace("in.csv", "", 0, 0600, &error), &error);
    ck_assert_str_eq(reach_of(folder, read, "in.csv"), "@/in.csv");
    ck_assert_str_eq(reach_of(folder, read, "data [old]/*/*.csv"), "@/data [old]");
    ck_assert_str_eq(reach_of(folder, read, "missing.csv"), "");
    ck_assert_str_eq(reach_of(folder, read, "missing/*.csv"), "");
    ck_assert_str_eq(reach_of(folder, write, "data [old]/out.csv"), "@/data [old]");
    ck_assert_str_eq(reach_of(folder, write, "parts/"), "@/parts/");
    ck_assert_int_eq(access("parts", W_OK), 0);
    ck_assert_str_eq(reach_of(folder, write, "missing/out.csv"), "");
    ck_assert_str_eq(reach_of(folder, write, "missing/parts/"), "");
    ASSERT_CONTAINS(reach_of(folder, write, "two\nlines/"), "a path with a line break");
}
END_TEST

START_TEST(a_worker_has_one_host_for_each_family)
{
    struct hosts both = {0}, remote = {0};
    ASSERT_OK(hosts_add(&both, "[::1]", &error), &error);
    hosts_complete(&both);
    ck_assert(strcmp(both.usual, "::1") == 0 && strcmp(both.ipv4, "127.0.0.1") == 0);
    ASSERT_OK(hosts_add(&remote, "192.0.2.1", &error), &error);
    hosts_complete(&remote);
    ck_assert_str_eq(remote.ipv6, "");
    ck_assert_int_eq(hosts_add(&remote, "192.0.2.2", &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "192.0.2.1 and 192.0.2.2 are both IPv4");
    ASSERT_OK(hosts_add(&remote, "2001:db8::1", &error), &error);
    ck_assert(strcmp(remote.usual, "192.0.2.1") == 0 && strcmp(remote.ipv6, "2001:db8::1") == 0);
}
END_TEST

int main(int count, char **words)
{
    if (count == 2 && strcmp(words[1], "runner") == 0)
        return runner_main(RUNNER_CONTROL_DESCRIPTOR, builtin_operators, true);
    const TTest *const tests[] = {
        a_launcher_is_offered_only_if_a_runner_starts_through_it, a_launcher_that_hangs_is_ended,
        a_worker_tells_the_runners_of_one_attempt_apart_by_their_configuration,
        a_launcher_is_told_the_least_that_each_declared_path_needs, a_worker_has_one_host_for_each_family};
    return suite_run("launchers", tests, COUNT_OF(tests));
}
