/* Taking part in checkpoints. Part of spate.h. */
#ifndef SPATE_CHECKPOINT_H
#define SPATE_CHECKPOINT_H

#include "data.h"

SPATE_BEGIN_DECLARATIONS

/* ---- Checkpoints ----
 * State and positions are saved and restored with no code in the operator. The rest of this section is for
 * operators that change the world outside. A checkpoint's number has its attempt in the upper 32 bits, and
 * rises. */

typedef enum spate_start {
    SPATE_START_FRESH,     /* from the beginning, perhaps after an attempt that took no checkpoint */
    SPATE_START_RECOVERY,  /* from this run's latest checkpoint: undo what was done after it */
    SPATE_START_SAVEPOINT, /* from another run's state, which may be old: undo nothing */
    SPATE_START_SCALING,   /* added while the topology runs */
} spate_start;

typedef struct spate_origin {
    spate_start start;
    uint32_t attempt;     /* rises with each restart; a task of an earlier attempt may still be alive */
    uint64_t run;         /* random, and the same in every attempt */
    uint64_t checkpoint;  /* the number of the one that was restored, or 0 */
    bool has_checkpoints; /* whether they are taken regularly; if not, `commit` comes only at the end */
    bool accepts_loss;    /* a person has agreed to go on without the files of a lost worker */
    uint32_t note_count;  /* from all tasks of this operator; the notes last until `prepare` returns */
    const spate_string *notes;
} spate_origin;

const spate_origin *spate_task_origin(const spate_task *task);

/* What the task does now is covered by every checkpoint of this attempt with a higher number than this. */
uint64_t spate_last_checkpoint(const spate_task *task);

/* The latest checkpoint for which `commit` is due or done. It can rise while a callback is in spate_sleep. */
uint64_t spate_stored_checkpoint(const spate_task *task);

/* In `checkpoint`: stores up to SPATE_MAX_STATE_BYTES with it, in place of this task's earlier note. */
void spate_save_note(spate_task *task, spate_string note);

/* Makes the next checkpoint, or in `checkpoint` that one, wait until this file or folder is on disk, while
 * the task goes on. A task that retires first waits for it then. The descriptor is duplicated. */
void spate_sync_with_checkpoint(spate_task *task, int descriptor);

/* Asks for a checkpoint now, as a sink does that holds too much. It does nothing without regular ones. */
void spate_request_checkpoint(spate_task *task);

/* While it is held, a task whose input has ended does not finish, and asks for a checkpoint. So a sink that
 * acts in `commit` can still emit what came of that. Hold it in `on_input_end`, and change state at each
 * checkpoint meanwhile, since one with no news is not committed. It needs spate_plan_held_finish. */
void spate_hold_finish(spate_task *task, bool is_held);

SPATE_END_DECLARATIONS
#endif
