/* The callbacks of `shell` as a bolt and as a spout. The context of each is a pointer to its own struct. */
#ifndef OPERATORS_SHELL_ROLES_H
#define OPERATORS_SHELL_ROLES_H

#include <spate.h>

int shell_bolt_prepare(spate_task *task);
int shell_bolt_execute(spate_task *task, const spate_batch *batch);
int shell_bolt_listen(spate_task *task);
int shell_bolt_finish(spate_task *task);
void shell_bolt_cleanup(spate_task *task);

int shell_spout_prepare(spate_task *task);
int shell_spout_next(spate_task *task);
void shell_spout_ack(spate_task *task, uint64_t number);
void shell_spout_fail(spate_task *task, uint64_t number);
int shell_spout_commit(spate_task *task, uint64_t checkpoint);
void shell_spout_cleanup(spate_task *task);

#endif
