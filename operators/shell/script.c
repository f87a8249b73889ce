#include "operators/shell/script.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/units.h"
#include "engine/data/convert.h"
#include "operators/shell/handshake.h"

enum {
    READ_BYTES = 64 << 10,
    MAX_UNREAD_BYTES = 512 << 20, /* that the script has not taken from its input */
    LAST_ERROR_READS = 32,
    SHOWN_BYTES = 120,
};

/* A runtime can take long to start, however short the `timeout`. */
#define START_PATIENCE_NS (30 * SECOND_NS)
#define EXIT_PATIENCE_NS SECOND_NS
#define CHECK_INTERVAL_NS (20 * MILLISECOND_NS)
#define LONGEST_GAP_NS (200 * MILLISECOND_NS)

void script_post(struct script *script, spate_string json)
{
    buffer_append(&script->outgoing, json.data, json.size);
    buffer_append_text(&script->outgoing, "\nend\n");
}

void script_expect_answer(struct script *script)
{
    script->heard_ns = script->listened_ns;
}

int64_t script_silence_ns(const struct script *script)
{
    return script->listened_ns - script->heard_ns;
}

/* ---- The pipes ---- */

static bool is_for_good(ssize_t result)
{
    return result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR);
}

static void write_input(struct script *script)
{
    struct buffer *outgoing = &script->outgoing;
    if (script->written == outgoing->size)
        return;
    ssize_t size =
        write(script->process.input, outgoing->data + script->written, outgoing->size - script->written);
    /* What it no longer reads is dropped; its exit or its silence will follow. */
    script->written = is_for_good(size) ? outgoing->size : script->written + (size_t)MAX_OF(size, 0);
    if (script->written > outgoing->size / 2) {
        buffer_consume(outgoing, script->written);
        script->written = 0;
    }
}

static bool read_output(struct script *script)
{
    struct buffer *bytes = &script->reader.bytes;
    multilang_reader_compact(&script->reader);
    ssize_t size = read(script->process.output, buffer_reserve(bytes, READ_BYTES), READ_BYTES);
    if (is_for_good(size))
        subprocess_close(&script->process.output);
    bytes->size += (size_t)MAX_OF(size, 0);
    return size > 0;
}

static bool read_errors(struct script *script)
{
    char bytes[READ_BYTES];
    ssize_t size = read(script->process.errors, bytes, sizeof bytes);
    if (is_for_good(size))
        subprocess_close(&script->process.errors);
    journal_take(&script->journal, spate_bytes(bytes, (size_t)MAX_OF(size, 0)));
    return size > 0;
}

static void exchange(struct script *script, int64_t wait_ns)
{
    const struct subprocess *process = &script->process;
    write_input(script);
    struct pollfd pipes[] = {
        {.fd = process->output, .events = POLLIN},
        {.fd = process->errors, .events = POLLIN},
        {.fd = script->written < script->outgoing.size ? process->input : -1, .events = POLLOUT}};
    ppoll(pipes, COUNT_OF(pipes), &(struct timespec){wait_ns / SECOND_NS, wait_ns % SECOND_NS}, NULL);
    if (pipes[0].revents)
        read_output(script);
    if (pipes[1].revents)
        read_errors(script);
    int64_t now_ns = clock_steady_ns();
    script->listened_ns += MIN_OF(now_ns - script->exchanged_at_ns, LONGEST_GAP_NS);
    script->exchanged_at_ns = now_ns;
}

/* ---- Its end ---- */

static void remove_pid_folder(struct script *script)
{
    if (script->pid_folder)
        folder_remove(script->pid_folder);
    free(script->pid_folder);
    script->pid_folder = NULL;
}

static int end_process(struct script *script)
{
    for (int i = 0; i < LAST_ERROR_READS && read_errors(script); i++)
        continue;
    journal_flush(&script->journal);
    int status = subprocess_end(&script->process);
    remove_pid_folder(script);
    return status;
}

static bool await_exit(struct script *script, int64_t patience_ns)
{
    int64_t deadline_ns = clock_steady_ns() + patience_ns;
    while (!subprocess_has_exited(&script->process)) {
        if (clock_steady_ns() >= deadline_ns)
            return false;
        script->reader = (struct multilang_reader){.bytes = script->reader.bytes};
        script->reader.bytes.size = 0;
        exchange(script, MILLISECOND_NS);
    }
    return true;
}

static void describe_ending(struct script *script, const char *how)
{
    const char *complaint = script->journal.complaint;
    snprintf(script->ending, sizeof script->ending, "%s%s%s", how, *complaint ? ": " : "", complaint);
}

static enum script_news note_exit(struct script *script)
{
    /* It can only be what the script printed by mistake. */
    const struct multilang_reader *reader = &script->reader;
    if (reader->start < reader->bytes.size)
        journal_log(&script->journal, "stdout",
                    spate_bytes(reader->bytes.data + reader->start, reader->bytes.size - reader->start));
    bool has_exited = await_exit(script, script->is_closing ? 0 : EXIT_PATIENCE_NS);
    int status = end_process(script);
    char how[64] = "closed its standard output";
    if (has_exited && WIFEXITED(status))
        snprintf(how, sizeof how, "exited with status %d", WEXITSTATUS(status));
    else if (has_exited && sigabbrev_np(WTERMSIG(status)))
        snprintf(how, sizeof how, "was killed by SIG%s", sigabbrev_np(WTERMSIG(status)));
    else if (has_exited)
        snprintf(how, sizeof how, "was killed by signal %d", WTERMSIG(status));
    describe_ending(script, how);
    script->has_ended_well = has_exited && status == 0 && !script->has_error;
    return SCRIPT_GONE;
}

bool script_end_if_hung(struct script *script)
{
    int64_t timeout_ns = script->options->timeout_ns;
    if (!script->has_synced)
        timeout_ns = MAX_OF(timeout_ns, START_PATIENCE_NS);
    if (script_silence_ns(script) <= timeout_ns)
        return false;
    end_process(script);
    snprintf(
        script->ending, sizeof script->ending, "did not answer for %s%s", format_duration(timeout_ns).text,
        script->has_synced ? " (see `timeout`)" : "; does it speak Storm's multilang protocol, and flush?");
    return true;
}

int script_blame(struct script *script)
{
    bool may_lack_files = script->options->is_shipped && !script->has_synced;
    return spate_fail(script->task, "the script %s%s", script->ending,
                      may_lack_files ? " (a worker has only the files that `command` and `files` name)" : "");
}

void script_stop(struct script *script, int64_t patience_ns)
{
    if (!script->process.pid)
        return;
    script->outgoing.size = script->written = 0;
    subprocess_close(&script->process.input);
    await_exit(script, patience_ns);
    end_process(script);
}

void script_fini(struct script *script)
{
    remove_pid_folder(script);
    buffer_fini(&script->outgoing);
    buffer_fini(&script->reader.bytes);
    buffer_fini(&script->repaired);
    buffer_fini(&script->unescaped);
}

/* ---- Messages ---- */

static enum script_news refuse(struct script *script, const char *problem, spate_string text)
{
    struct buffer shown = {0};
    utf8_append_repaired(&shown, spate_bytes(text.data, MIN_OF(text.size, SHOWN_BYTES)));
    for (size_t i = 0; i < shown.size; i++)
        shown.data[i] = (char)((unsigned char)shown.data[i] < ' ' ? ' ' : shown.data[i]);
    spate_fail(script->task, "the script sent a message that %s: %s", problem, buffer_text(&shown));
    buffer_fini(&shown);
    return SCRIPT_FAILED;
}

static const char *level_name(spate_string level)
{
    static const char *const names[] = {"trace", "debug", "info", "warn", "error"};
    int64_t number;
    return level.size == 0 || parse_int(level, &number) || (uint64_t)number >= COUNT_OF(names)
               ? "info"
               : names[number];
}

static void attend(struct script *script, const struct multilang_message *message)
{
    struct buffer *storage = &script->unescaped;
    switch (message->command) {
    case MULTILANG_EMIT:
        /* Rows are dealt out later, by the batch, so the tasks that get this one are not known. */
        if (message->task.size == 0 && !spate_string_equals(message->need_task_ids, spate_text("false")))
            script_post(script, spate_text("[]"));
        break;
    case MULTILANG_SYNC:
        script->has_synced = true;
        remove_pid_folder(script);
        break;
    case MULTILANG_LOG:
        journal_log(&script->journal, level_name(message->level),
                    json_text_of(message->text, false, storage));
        break;
    case MULTILANG_ERROR:
        journal_error(&script->journal, json_text_of(message->text, false, storage));
        break;
    case MULTILANG_METRICS:
        journal_metric(&script->journal, json_text_of(message->name, false, storage), message->params);
        break;
    default:
        break;
    }
}

static enum script_news take(struct script *script, spate_string text, struct multilang_message *message)
{
    const char *problem = multilang_parse(text, &script->repaired, message);
    if (problem)
        return refuse(script, problem, text);
    script->heard_ns = script->listened_ns;
    script->follows_error = script->has_error;
    script->has_error = message->command == MULTILANG_ERROR;
    attend(script, message);
    return SCRIPT_MESSAGE;
}

static int check_limits(struct script *script)
{
    if (script->reader.bytes.size - script->reader.start > MULTILANG_MAX_MESSAGE_BYTES)
        return spate_fail(script->task, "the script wrote more than %s with no line that says \"end\"",
                          format_size(MULTILANG_MAX_MESSAGE_BYTES).text);
    if (script->outgoing.size - script->written > MAX_UNREAD_BYTES)
        return spate_fail(script->task, "the script has left more than %s of its input unread",
                          format_size(MAX_UNREAD_BYTES).text);
    return SPATE_OK;
}

/* Now and then: whether the task is being stopped, and whether the script has exited while a child of its own
 * keeps the pipe open. */
static int look_around(struct script *script)
{
    if (script->exchanged_at_ns - script->checked_at_ns < CHECK_INTERVAL_NS)
        return SPATE_OK;
    script->checked_at_ns = script->exchanged_at_ns;
    if (subprocess_has_exited(&script->process) && !read_output(script))
        subprocess_close(&script->process.output);
    return script->is_closing ? SPATE_OK : spate_sleep(script->task, 1);
}

enum script_news script_receive(struct script *script, int64_t wait_ns, struct multilang_message *message)
{
    spate_string text;
    if (multilang_reader_next(&script->reader, &text))
        return take(script, text, message);
    if (script->process.output < 0)
        return note_exit(script);
    if (check_limits(script))
        return SCRIPT_FAILED;
    exchange(script, wait_ns);
    if (look_around(script))
        return SCRIPT_FAILED;
    return multilang_reader_next(&script->reader, &text) ? take(script, text, message) : SCRIPT_QUIET;
}

/* ---- Its start ---- */

static int make_pid_folder(struct script *script)
{
    const char *preferred = getenv("TMPDIR");
    const char *parents[] = {preferred && preferred[0] == '/' ? preferred : "/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        script->pid_folder = string_format("%s/spate-pid-XXXXXX", parents[i]);
        if (mkdtemp(script->pid_folder))
            return SPATE_OK;
        free(script->pid_folder);
        script->pid_folder = NULL;
    }
    return spate_fail(script->task, "cannot make a folder for the script's pid in /tmp: %s", strerror(errno));
}

static int blame_start(struct script *script, int problem)
{
    const char *program = script->options->words[0], *hint = "";
    if (problem == ENOENT && strchr(program, ' '))
        hint = "; no shell reads `command`, so give each argument as an item of its own";
    else if (problem == ENOENT && !strchr(program, '/'))
        hint = "; install it in the PATH, or write ./ before a program beside the topology";
    else if (problem == ENOENT)
        hint = "; it is missing, or the interpreter after its #! is";
    else if (problem == EACCES || problem == ENOEXEC)
        hint = "; name its interpreter before it, or make it executable with a #! line";
    return (*hint ? spate_give_up : spate_fail)(script->task, "cannot run '%s': %s%s", program,
                                                strerror(problem), hint);
}

static int await_pid(struct script *script)
{
    for (;;) {
        struct multilang_message message;
        enum script_news news = script_receive(script, CHECK_INTERVAL_NS, &message);
        if (news == SCRIPT_FAILED)
            return SPATE_FAILED;
        if (news == SCRIPT_GONE || (news == SCRIPT_QUIET && script_end_if_hung(script)))
            return script_blame(script);
        if (news == SCRIPT_MESSAGE && message.command == MULTILANG_PID)
            return SPATE_OK;
        if (news == SCRIPT_MESSAGE && message.command == MULTILANG_EMIT)
            return refuse(script, "must not come before its pid", message.whole);
    }
}

int script_start(struct script *script, spate_task *task)
{
    script->task = script->journal.task = task;
    script->options = spate_options(task);
    script->outgoing.size = script->written = script->reader.bytes.size = 0;
    script->reader = (struct multilang_reader){.bytes = script->reader.bytes};
    script->has_synced = script->has_error = false;
    script->journal.complaint[0] = '\0';
    script->exchanged_at_ns = clock_steady_ns();
    if (make_pid_folder(script))
        return SPATE_FAILED;
    int problem = subprocess_start(&script->process, script->options->words, script->options->folder);
    if (problem)
        return blame_start(script, problem);
    handshake_append(&script->outgoing, task, script->pid_folder);
    script_post(script, spate_text(""));
    script_expect_answer(script);
    return await_pid(script);
}
