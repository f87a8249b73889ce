/* The conversation with one script, as far as spouts and bolts share it: the handshake, the framing, task
 * ids, logs and metrics, and noticing that the script has gone or is silent. Nothing here blocks on a pipe.
 */
#ifndef OPERATORS_SHELL_SCRIPT_H
#define OPERATORS_SHELL_SCRIPT_H

#include "engine/base/error.h"
#include "operators/shell/journal.h"
#include "operators/shell/message.h"
#include "operators/shell/options.h"
#include "operators/shell/subprocess.h"

struct script {
    spate_task *task;
    const struct shell_options *options;
    struct subprocess process;
    struct journal journal;
    char *pid_folder; /* until the script has surely used it */

    struct buffer outgoing;
    size_t written;
    struct multilang_reader reader;
    struct buffer repaired, unescaped;

    /* Time that runs only while the task listens, so that back-pressure and pauses are no silence. */
    int64_t listened_ns, heard_ns;
    int64_t exchanged_at_ns, checked_at_ns;

    bool has_synced;
    bool has_error, follows_error;    /* whether the last message was `error`, and the one before it */
    bool is_closing;                  /* the task may have been stopped already */
    bool has_ended_well;              /* with status 0, and not after an error */
    char ending[ERROR_MESSAGE_BYTES]; /* completes "the script ..." */
};

enum script_news {
    SCRIPT_FAILED = SPATE_FAILED, /* the task has failed, or is being stopped */
    SCRIPT_QUIET,
    SCRIPT_MESSAGE,
    SCRIPT_GONE, /* see `ending` */
};

/* Starts a process, also after an earlier one has gone, and waits for its pid. `script` is zero at first. */
int script_start(struct script *script, spate_task *task);

/* Closes its input, gives it this long to exit, and kills it. */
void script_stop(struct script *script, int64_t patience_ns);
void script_fini(struct script *script);

/* Queues one message, which script_receive sends. */
void script_post(struct script *script, spate_string json);

/* Waits at most `wait_ns`. The message lasts until the next call. */
enum script_news script_receive(struct script *script, int64_t wait_ns, struct multilang_message *message);

/* Silence counts from the last message, or from when an answer began to be owed. */
void script_expect_answer(struct script *script);
int64_t script_silence_ns(const struct script *script);

/* While an answer is owed: kills a script that has been silent for too long, and sets `ending`. */
bool script_end_if_hung(struct script *script);

/* Fails the task with `ending`. */
int script_blame(struct script *script);

#endif
