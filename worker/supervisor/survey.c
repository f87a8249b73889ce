#include "worker/supervisor/survey.h"

#include "engine/base/protobuf.h"
#include "worker/supervisor/child.h"

enum {
    LAST_LINE_BYTES = 400
};

static const char TRIAL_TOPOLOGY[] = "name: trial\n"
                                     "operators:\n"
                                     "  source: {use: generate, with: {count: 1, fields: {id: n}}}\n"
                                     "  out: {use: discard, from: source}\n";

struct trial {
    struct survey *survey;
    struct child *child; /* NULL once it is over */
    bool has_listened;
    struct error problem;
    char last_line[LAST_LINE_BYTES]; /* of its standard error */
};

struct survey {
    uv_timer_t timer;
    struct survey_config config;
    uint64_t id;
    bool is_abandoned;
    size_t running_count, trial_count;
    struct trial trials[];
};

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void finish(uv_timer_t *timer)
{
    struct survey *survey = timer->data;
    const struct hosts *hosts = survey->config.hosts;
    Spate__FromWorker__Surveyed answer = SPATE__FROM_WORKER__SURVEYED__INIT;
    answer.id = survey->id;
    answer.has_ipv4 = hosts && host_is_usable(hosts->ipv4);
    answer.has_ipv6 = hosts && host_is_usable(hosts->ipv6);
    answer.problems = memory_new(survey->trial_count, sizeof *answer.problems);
    for (size_t i = 0; i < survey->trial_count; i++)
        answer.problems[answer.n_problems++] = survey->trials[i].problem.message;
    survey->config.on_done(survey->config.context, survey, survey->is_abandoned ? NULL : &answer);
    free(answer.problems);
    uv_close((uv_handle_t *)timer, on_closed);
}

static void ask_to_exit(struct trial *trial)
{
    Spate__ToRunner message = SPATE__TO_RUNNER__INIT;
    message.body_case = SPATE__TO_RUNNER__BODY_EXIT;
    message.exit = &(Spate__ToRunner__Exit)SPATE__TO_RUNNER__EXIT__INIT;
    struct buffer bytes = {0};
    protobuf_append(&bytes, &message.base);
    child_send(trial->child, (const uint8_t *)bytes.data, bytes.size);
    buffer_fini(&bytes);
}

static void on_message(void *context, const uint8_t *bytes, size_t size)
{
    struct trial *trial = context;
    Spate__FromRunner *message = spate__from_runner__unpack(NULL, size, bytes);
    Spate__FromRunner__BodyCase kind = message ? message->body_case : SPATE__FROM_RUNNER__BODY__NOT_SET;
    trial->has_listened |= kind == SPATE__FROM_RUNNER__BODY_LISTENING;
    if (kind == SPATE__FROM_RUNNER__BODY_FAILURE)
        error_format(&trial->problem, ERROR_FAILED, "its runner failed: %s", message->failure->message);
    if (kind == SPATE__FROM_RUNNER__BODY_LISTENING || kind == SPATE__FROM_RUNNER__BODY_FAILURE)
        ask_to_exit(trial);
    protobuf_free(message);
}

static void on_output(void *context, Spate__LogChunk__Stream stream, const char *text, size_t size)
{
    struct trial *trial = context;
    while (size > 0 && text[size - 1] == '\n')
        size--;
    if (stream != SPATE__LOG_CHUNK__STREAM__MESSAGES || size == 0)
        return;
    const char *break_before = memrchr(text, '\n', size), *line = break_before ? break_before + 1 : text;
    size_t kept = MIN_OF((size_t)(text + size - line), sizeof trial->last_line - 1);
    *(char *)mempcpy(trial->last_line, line, kept) = '\0';
}

static void on_trial_exit(void *context, const char *cause)
{
    struct trial *trial = context;
    trial->child = NULL;
    if (!trial->problem.code && (cause || !trial->has_listened)) {
        error_format(&trial->problem, ERROR_FAILED, "its launcher does not work: %s",
                     cause ? cause : "it ended without starting the runner");
        if (*trial->last_line)
            error_append(&trial->problem, ": %s", trial->last_line);
    }
    if (--trial->survey->running_count == 0)
        uv_timer_start(&trial->survey->timer, finish, 0, 0);
}

static void start_trial(struct trial *trial, const Spate__ToWorker__Survey__Config *wanted)
{
    const struct survey_config *config = &trial->survey->config;
    if (!config->hosts) {
        error_format(&trial->problem, ERROR_FAILED, "its runners are threads, which no launcher can wrap");
        return;
    }
    Spate__Source source = SPATE__SOURCE__INIT;
    source.file = "trial.yaml";
    source.text = (ProtobufCBinaryData){sizeof TRIAL_TOPOLOGY - 1, (uint8_t *)TRIAL_TOPOLOGY};
    source.folder = source.caller_folder = "/";
    Spate__Boot boot = SPATE__BOOT__INIT;
    boot.source = &source;
    boot.worker = wanted->name;
    boot.host = (char *)config->hosts->usual;
    Spate__ToRunner message = SPATE__TO_RUNNER__INIT;
    message.body_case = SPATE__TO_RUNNER__BODY_BOOT;
    message.boot = &boot;
    const struct launch launch = {.words = wanted->launcher,
                                  .word_count = wanted->n_launcher,
                                  .config = wanted->name,
                                  .key_path = config->key_path,
                                  .worker_folder = config->worker_folder};
    const struct child_handler handler = {trial, on_message, on_output, on_trial_exit};
    if (child_start(config->loop, NULL, &launch, &message, &handler, &trial->child, &trial->problem) == 0)
        trial->survey->running_count++;
}

static void kill_trials(struct survey *survey, const char *cause)
{
    for (size_t i = 0; i < survey->trial_count; i++) {
        if (survey->trials[i].child)
            child_kill(survey->trials[i].child, cause);
    }
}

static void on_overdue(uv_timer_t *timer)
{
    struct survey *survey = timer->data;
    char *cause = string_format("it took more than %g seconds", (double)survey->config.limit_ms / 1000);
    kill_trials(survey, cause);
    free(cause);
}

struct survey *survey_start(const struct survey_config *config, const Spate__ToWorker__Survey *order)
{
    struct survey *survey = memory_new(1, sizeof *survey + order->n_configs * sizeof *survey->trials);
    survey->config = *config;
    survey->id = order->id;
    survey->trial_count = order->n_configs;
    uv_timer_init(config->loop, &survey->timer);
    survey->timer.data = survey;
    for (size_t i = 0; i < order->n_configs; i++) {
        survey->trials[i].survey = survey;
        if (order->configs[i]->n_launcher > 0)
            start_trial(&survey->trials[i], order->configs[i]);
    }
    if (survey->running_count > 0)
        uv_timer_start(&survey->timer, on_overdue, config->limit_ms, 0);
    else
        uv_timer_start(&survey->timer, finish, 0, 0);
    return survey;
}

void survey_abandon(struct survey *survey)
{
    survey->is_abandoned = true;
    kill_trials(survey, NULL);
}
