/* A topology's board: notices that every task can read, such as security punctuations and policy changes. The
 * coordinator stores them outside checkpoints, so no rollback takes one back. A task sees a list that only
 * grows, in the order of posting, and whose notices last as long as it does. */
#ifndef ENGINE_OPERATOR_BOARD_H
#define ENGINE_OPERATOR_BOARD_H

#include <spate.h>

#include "engine/base/common.h"
#include "proto/topology.pb-c.h"

/* The numbers are stored. */
enum notice_kind {
    /* These last as long as the topology's state, and go into its savepoints. */
    NOTICE_PUNCTUATION = 0,   /* a Signed Punctuation */
    NOTICE_POLICY_CHANGE = 1, /* a Signed PolicyChange; also kept for later topologies of the same name */
    /* The coordinator posts these, and the last of a kind holds: for the second, the last for an operator. */
    NOTICE_SERVER_POLICY = 2, /* a ServerPolicy; there is none while no rules were ever set */
    NOTICE_SETTING = 3,       /* named "OPERATOR/OPTION/NUMBER": text from `spate set` */
    /* These last for one attempt. */
    NOTICE_CERTIFICATE = 4, /* named after a `decrypt`: its Signed Certificate */
    NOTICE_TOKENS = 5,      /* a filter's constants under the keys of one origin */
    NOTICE_JOIN_KEY = 6,    /* the id of a key that one input of a join has had */
    NOTICE_LAST_KIND = NOTICE_JOIN_KEY,
};

struct notice {
    enum notice_kind kind;
    const char *name; /* unique within the kind */
    spate_string content;
};

/* Blocks until a notice of this kind and name is stored and every task has it; so whoever gets a row that
 * is emitted afterwards can find it. If there is one already, that stands. It may be called in any callback
 * but `prepare` and `cleanup`, and returns SPATE_FAILED when the task is being stopped or the board is full.
 */
int board_post(spate_task *task, const struct notice *notice) MUST_CHECK;

/* Cheap enough to ask for every batch. */
uint32_t board_count(const spate_task *task);
const struct notice *board_at(const spate_task *task, uint32_t index);
const struct notice *board_find(const spate_task *task, enum notice_kind kind,
                                const char *name); /* or NULL */

/* Blocks, as back-pressure does, until there is such a notice. NULL when the task is being stopped. */
const struct notice *board_await(spate_task *task, enum notice_kind kind, const char *name);

/* For a consumer: the constants that were taken out of its filter, or NULL until they have come. Only its own
 * tasks get them, and their coming counts as growth of the board. */
const Spate__Constants *board_constants(const spate_task *task, const char *filter);

/* In `prepare`. The callback runs once the task has started, and then whenever the board has grown, between
 * other callbacks: also while the task is idle, paused or waiting for a barrier. It may post but not emit. */
void board_watch(spate_task *task, int (*callback)(spate_task *task));

#endif
