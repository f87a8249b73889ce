/* The parent's side. It believes nothing that the child says, and it keeps the time itself, since only a
 * process on the outside can stop a loop inside a C function. */
#include "engine/sandbox/sandbox.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/base/units.h"
#include "engine/data/convert.h"
#include "engine/data/json.h"
#include "engine/sandbox/process.h"
#include "engine/sandbox/protocol.h"

/* For executing the program, which is none of the code's doing. */
#define START_NS (60 * SECOND_NS)

enum phase {
    PHASE_STARTING,
    PHASE_LOADING,
    PHASE_SERVING,
    PHASE_FETCHING,
    PHASE_BROKEN,
};

/* What the present call has used. */
struct usage {
    bool has_begun;
    int64_t cpu_origin_ns;
    int64_t wall_origin_ns; /* moved on by each wait for an answer */
    int64_t fetch_began_ns;
    uint32_t fetches;
};

struct sandbox {
    struct sandbox_process process;
    struct sandbox_limits limits;
    char *name;
    enum phase phase;
    bool has_started, is_loaded;
    bool may_hold; /* one of the open calls has SANDBOX_MAY_HOLD */
    size_t open_calls;
    struct usage usage;
    int64_t deadline_ns;

    struct buffer outgoing;
    size_t sent;
    struct note_reader incoming;
    struct buffer message;
};

int sandbox_start(const char *name, spate_string code, const struct sandbox_limits *limits,
                  struct sandbox **result, struct error *error)
{
    if (code.size > SANDBOX_MAX_CODE_BYTES)
        return error_set(error, ERROR_INVALID, "%s is longer than the limit of %s for code", name,
                         format_size(SANDBOX_MAX_CODE_BYTES).text);
    struct sandbox_process process;
    int status = sandbox_process_start(&process, error);
    if (status)
        return status;
    struct sandbox *sandbox = *result = memory_new(1, sizeof *sandbox);
    sandbox->process = process;
    sandbox->limits = *limits;
    sandbox->name = string_copy(name);
    sandbox->deadline_ns = clock_steady_ns() + START_NS;
    note_append(&sandbox->outgoing, NOTE_LIMITS, 0, (spate_string){(const char *)limits, sizeof *limits});
    note_append(&sandbox->outgoing, NOTE_NAME, 0, spate_text(name));
    note_append(&sandbox->outgoing, NOTE_CODE, 0, code);
    return 0;
}

void sandbox_free(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox_process_end(&sandbox->process);
    buffer_fini(&sandbox->outgoing);
    buffer_fini(&sandbox->incoming.bytes);
    buffer_fini(&sandbox->message);
    free(sandbox->name);
    free(sandbox);
}

/* ---- To the child ---- */

void sandbox_queue(struct sandbox *sandbox, spate_string arguments, unsigned flags)
{
    assert(!sandbox->open_calls || !sandbox->limits.fetches);
    if (!sandbox->open_calls++ && sandbox->is_loaded)
        sandbox->usage = (struct usage){0};
    sandbox->may_hold |= (flags & SANDBOX_MAY_HOLD) != 0;
    note_append(&sandbox->outgoing, NOTE_CALL, flags, arguments);
}

void sandbox_call(struct sandbox *sandbox, spate_string arguments)
{
    sandbox_queue(sandbox, arguments, 0);
}

static void end_fetch(struct sandbox *sandbox, enum note_kind kind, spate_string text)
{
    if (sandbox->phase == PHASE_BROKEN)
        return;
    assert(sandbox->phase == PHASE_FETCHING);
    sandbox->phase = PHASE_SERVING;
    sandbox->usage.wall_origin_ns += clock_steady_ns() - sandbox->usage.fetch_began_ns;
    note_append(&sandbox->outgoing, kind, 0, text);
}

void sandbox_answer(struct sandbox *sandbox, spate_string value)
{
    end_fetch(sandbox, NOTE_ANSWER, value);
}

void sandbox_refuse(struct sandbox *sandbox, const char *message)
{
    end_fetch(sandbox, NOTE_REFUSAL, spate_text(message));
}

/* A failure is left for reading to find, after the child's last words. */
static void send_some(struct sandbox *sandbox)
{
    struct buffer *outgoing = &sandbox->outgoing;
    if (!outgoing->size)
        return;
    ssize_t size = send(sandbox->process.channel, outgoing->data + sandbox->sent,
                        outgoing->size - sandbox->sent, MSG_NOSIGNAL);
    sandbox->sent += (size_t)MAX_OF(size, 0);
    if (sandbox->sent == outgoing->size)
        sandbox->sent = outgoing->size = 0;
}

/* ---- Failing ---- */

static void set_message(struct sandbox *sandbox, spate_string text)
{
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, text);
    sandbox->message.size = 0;
    buffer_append_printable(&sandbox->message, buffer_text(&repaired), repaired.size);
    buffer_fini(&repaired);
}

static enum sandbox_event break_off(struct sandbox *sandbox)
{
    kill(sandbox->process.pid, SIGKILL);
    sandbox->phase = PHASE_BROKEN;
    return SANDBOX_BROKEN;
}

static PRINTF_LIKE(2) enum sandbox_event fail(struct sandbox *sandbox, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    error_prefix(&error, "%s", sandbox->name);
    set_message(sandbox, spate_text(error.message));
    return break_off(sandbox);
}

static enum sandbox_event fail_for_protocol(struct sandbox *sandbox)
{
    return fail(sandbox, "the sandbox sent something that it should not have");
}

static enum sandbox_event fail_for_exit(struct sandbox *sandbox)
{
    int number = sandbox_process_fatal_signal(&sandbox->process);
    if (number == SIGSYS)
        return fail(sandbox, "the sandbox made a system call that is forbidden");
    if (number)
        return fail(sandbox, "the sandbox was ended by signal %d", number);
    return fail(sandbox, "the sandbox exited unexpectedly");
}

/* ---- Keeping time ---- */

/* Not before there is something to wait for, so that a result that is already there costs no system call. */
static void begin_usage(struct sandbox *sandbox)
{
    if (sandbox->usage.has_begun)
        return;
    sandbox->usage.has_begun = true;
    sandbox->usage.cpu_origin_ns = sandbox_process_cpu_ns(&sandbox->process);
    sandbox->usage.wall_origin_ns = clock_steady_ns();
}

static enum sandbox_event keep_time(struct sandbox *sandbox)
{
    if (sandbox->phase == PHASE_STARTING)
        return clock_steady_ns() < sandbox->deadline_ns ? SANDBOX_BUSY
                                                        : fail(sandbox, "the sandbox did not start in time");
    sandbox->deadline_ns = NEVER_NS;
    if (sandbox->phase == PHASE_FETCHING || (sandbox->is_loaded && !sandbox->open_calls))
        return SANDBOX_BUSY;

    begin_usage(sandbox);
    const struct sandbox_limits *limits = &sandbox->limits;
    int64_t now = clock_steady_ns();
    int64_t cpu_left =
        limits->cpu_ns - (sandbox_process_cpu_ns(&sandbox->process) - sandbox->usage.cpu_origin_ns);
    int64_t wall_left = limits->wall_ns - (now - sandbox->usage.wall_origin_ns);
    if (cpu_left <= 0)
        return fail(sandbox, "passed its CPU limit of %s", format_duration(limits->cpu_ns).text);
    if (wall_left <= 0)
        return fail(sandbox, "passed its wall time limit of %s", format_duration(limits->wall_ns).text);
    /* With one thread, it cannot use up its processor time any sooner. */
    int64_t left = MIN_OF(MAX_OF(cpu_left, MILLISECOND_NS), wall_left);
    sandbox->deadline_ns = now + MIN_OF(left, NEVER_NS - now);
    return SANDBOX_BUSY;
}

/* ---- From the child ---- */

static bool is_expected(const struct sandbox *sandbox, const struct note_header *header)
{
    bool is_in_call = sandbox->phase == PHASE_SERVING && sandbox->open_calls;
    switch (header->kind) {
    case NOTE_CONFINED:
        return sandbox->phase == PHASE_STARTING && !header->size;
    case NOTE_LOADED:
        return sandbox->phase == PHASE_LOADING && !header->size;
    case NOTE_FETCH:
        return is_in_call && sandbox->usage.fetches < sandbox->limits.fetches &&
               header->size <= sandbox->limits.output_bytes;
    case NOTE_RESULT:
        return is_in_call && header->size <= sandbox->limits.output_bytes;
    case NOTE_RAISED:
        return is_in_call && header->size <= SANDBOX_MAX_MESSAGE_BYTES;
    case NOTE_BROKEN:
        return header->size <= SANDBOX_MAX_MESSAGE_BYTES;
    default:
        return false;
    }
}

/* Without white space around it, so that its first byte tells its type. */
static bool is_json_line(spate_string text)
{
    const char *end = text.data + text.size;
    return utf8_valid_prefix(text) == text.size && json_skip_value(text.data, end) == end &&
           !memchr(text.data, '\n', text.size) && !memchr(text.data, '\r', text.size);
}

static void end_call(struct sandbox *sandbox)
{
    sandbox->usage = (struct usage){0};
    if (!--sandbox->open_calls)
        sandbox->may_hold = false;
}

static enum sandbox_event begin_fetch(struct sandbox *sandbox)
{
    begin_usage(sandbox);
    sandbox->usage.fetches++;
    sandbox->usage.fetch_began_ns = clock_steady_ns();
    sandbox->phase = PHASE_FETCHING;
    sandbox->deadline_ns = NEVER_NS;
    return SANDBOX_FETCH;
}

static enum sandbox_event accept_note(struct sandbox *sandbox, const struct note *note)
{
    switch (note->header.kind) {
    case NOTE_CONFINED:
        sandbox->phase = PHASE_LOADING;
        sandbox->has_started = true;
        return SANDBOX_BUSY;
    case NOTE_LOADED:
        sandbox->phase = PHASE_SERVING;
        sandbox->is_loaded = true;
        return SANDBOX_BUSY;
    case NOTE_FETCH:
        return is_json_line(note->text) && note->text.data[0] == '[' ? begin_fetch(sandbox)
                                                                     : fail_for_protocol(sandbox);
    case NOTE_RESULT:
        if (!is_json_line(note->text))
            return fail_for_protocol(sandbox);
        end_call(sandbox);
        return SANDBOX_RESULT;
    case NOTE_RAISED:
        set_message(sandbox, note->text);
        end_call(sandbox);
        return SANDBOX_RAISED;
    default:
        set_message(sandbox, note->text);
        sandbox->may_hold = false; /* it has sent all that it held */
        return break_off(sandbox);
    }
}

static enum sandbox_event next_event(struct sandbox *sandbox, struct note *note)
{
    for (;;) {
        bool is_whole = note_take(&sandbox->incoming, note);
        bool has_header = is_whole || note->header.size;
        if (has_header && !is_expected(sandbox, &note->header))
            return fail_for_protocol(sandbox);
        if (is_whole) {
            enum sandbox_event event = accept_note(sandbox, note);
            if (event != SANDBOX_BUSY)
                return event;
            continue;
        }
        send_some(sandbox);
        ptrdiff_t size = note_receive(&sandbox->incoming, sandbox->process.channel);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return keep_time(sandbox);
        if (size <= 0)
            return fail_for_exit(sandbox);
    }
}

enum sandbox_event sandbox_step(struct sandbox *sandbox, spate_string *text)
{
    struct note note = {0};
    enum sandbox_event event = sandbox->phase == PHASE_BROKEN ? SANDBOX_BROKEN : next_event(sandbox, &note);
    if (event == SANDBOX_RAISED || event == SANDBOX_BROKEN)
        *text = spate_text(buffer_text(&sandbox->message));
    else
        *text = event == SANDBOX_BUSY ? spate_text("") : note.text;
    return event;
}

int sandbox_descriptor(const struct sandbox *sandbox)
{
    return sandbox->process.channel;
}

short sandbox_poll_events(const struct sandbox *sandbox)
{
    return sandbox->outgoing.size ? POLLIN | POLLOUT : POLLIN;
}

int64_t sandbox_deadline_ns(const struct sandbox *sandbox)
{
    return sandbox->deadline_ns;
}

bool sandbox_may_have_lost_results(const struct sandbox *sandbox)
{
    return sandbox->may_hold;
}

bool sandbox_has_started(const struct sandbox *sandbox)
{
    return sandbox->has_started;
}

bool sandbox_is_loaded(const struct sandbox *sandbox)
{
    return sandbox->is_loaded;
}
