"""The rules of a handoff, as docs/architecture.md numbers them, each with an edit that takes it away.

Rule 0 is what holds throughout, HOLD is the rule for spouts, and MARKS are those for a group's record of
changes, on which its preview and its next checkpoint depend.
"""
from collections import namedtuple

Mutation = namedtuple("Mutation", "rule path old new")

BARRIERS = "coordinator/job/barriers.c"
RESCALE = "coordinator/job/rescale.c"
STEP = "coordinator/job/step.c"
GROUPS = "engine/operator/groups.c"
SAVER = "engine/operator/saver.c"
HANDOFF = "engine/task/handoff.c"
INLETS = "engine/task/inlets.c"
ROUTER = "engine/task/router.c"
TASK = "engine/task/task.c"

MUTATIONS = [Mutation(*row) for row in (
    ("0 parked rows keep their credit", HANDOFF,
     "if (owned == 0) {",
     "if (owned == 0) { pace_return_credit(task, inlet, message->value, 0); message->value = 0;"),
    ("0 ended tasks still answer", HANDOFF,
     "if (step->id > handoff->moved_id) {",
     "if (task->life == LIFE_FINISHED) return; if (step->id > handoff->moved_id) {"),
    ("0 watermarks only rise", TASK,
     "if (watermark <= task->watermark && is_idle == task->is_idle) return SPATE_OK;"
     " task->is_idle = is_idle; if (watermark > task->watermark) {",
     "if (watermark == task->watermark && is_idle == task->is_idle) return SPATE_OK;"
     " task->is_idle = is_idle; if (watermark != task->watermark) {"),

    ("1 one step at a time", RESCALE, "if (result == STEP_PENDING || !runners_settle(job)",
     "if (!runners_settle(job)"),
    ("1 no barrier begins in a step", BARRIERS, "|| job->step.phase != STEP_NONE)", ")"),
    ("1 no step begins until a barrier has aligned", BARRIERS,
     "task_await(job, task, REPORT_BIT(ALIGNED));", ";"),
    ("1 the giver's answer is awaited", STEP, "order_prepare(job, job->step.giver);",
     "order(job, job->step.giver, SPATE__ORDER__KIND__PREPARE, 0);"),
    ("1 the receiver's answer is awaited", STEP, "order_prepare(job, job->step.receiver);",
     "order(job, job->step.receiver, SPATE__ORDER__KIND__PREPARE, 0);"),
    ("1 the downstream answers are awaited", STEP, "KIND__PREPARE, REPORT_BIT(PREPARED));",
     "KIND__PREPARE, task->stage == job->step.message.stage ? REPORT_BIT(PREPARED) : 0);"),
    ("1 a new channel gets the watermark", ROUTER,
     "if (edge->sent_watermark != INT64_MIN || edge->sent_idle)", "if (false)"),
    ("1 a new channel gets the end", ROUTER, "if (edge->sent_end)", "if (false)"),
    ("1 downstream adds the new task", HANDOFF, "inlets_open(task, step->stage, step->to_task);", ""),
    ("1 the new task holds the watermark downstream", INLETS, ".watermark = task->watermark,",
     ".watermark = task->life == LIFE_NEW ? INT64_MIN : INT64_MAX,"),

    ("2 the giver gets the command", ROUTER,
     "send_on(router, edge, giver, (struct message){.kind = MESSAGE_COMMAND, .id = step->id});", ""),
    ("2 the receiver gets the command", ROUTER,
     "send_on(router, edge, receiver, (struct message){.kind = MESSAGE_COMMAND, .id = step->id});", ""),
    ("2 the groups are routed to the receiver", ROUTER,
     "for (uint32_t i = 0; i < step->group_count; i++)",
     "for (uint32_t i = 0; step->from_retires && i < step->group_count; i++)"),
    ("2 unsent rows use the new table", ROUTER, "bool must_deal_again = edge->first_is_dealt",
     "bool must_deal_again = step->from_retires && edge->first_is_dealt"),
    ("2 unsent broadcast rows reach the new task", ROUTER,
     "opened->end = giver->end;", "opened->end = giver->next;"),
    ("2 an ended task sends the command too", ROUTER, "if (edge->stage == step->stage)",
     "if (edge->stage == step->stage && !edge->sent_end)"),
    ("2 the channel to a retiring task is closed", ROUTER, "if (step->from_retires) close_channel(",
     "if (false) close_channel("),

    ("3 the giver defers watermarks", HANDOFF, "if (message->kind == MESSAGE_WATERMARK) {",
     "if (message->kind == MESSAGE_WATERMARK && handoff_is_receiving(&task->handoff)) {"),
    ("3 the receiver defers watermarks", HANDOFF, "if (message->kind == MESSAGE_WATERMARK) {",
     "if (message->kind == MESSAGE_WATERMARK && !handoff_is_receiving(&task->handoff)) {"),
    ("3 the end is deferred", HANDOFF, "if (message->kind == MESSAGE_END) {", "if (false) {"),
    ("3 the receiver parks the groups' rows", HANDOFF, "if (owned == rows)", "if (true)"),
    ("3 a new receiver parks broadcast rows", HANDOFF,
     "(handoff_is_receiving(handoff) || grouping == GROUPING_ALL)",
     "(handoff_is_receiving(handoff) != (grouping == GROUPING_ALL))"),
    ("3 its giver parks broadcast rows", HANDOFF,
     "(handoff_is_receiving(handoff) || grouping == GROUPING_ALL)", "handoff_is_receiving(handoff)"),

    ("4 READY waits for every command", HANDOFF, "if (!has_every_command(task)) return false;", ""),
    ("4 READY has the receiver's watermark", HANDOFF, ".id = handoff->step.id, .value = task->watermark}",
     ".id = handoff->step.id, .value = INT64_MIN}"),

    ("5 the giver waits for every command", HANDOFF, "handoff->has_move : has_every_command(task)",
     "handoff->has_move : true"),
    ("5 the giver waits for READY", HANDOFF, "if (!handoff->has_peer_word || !(task_is_spout(task)",
     "if (!(task_is_spout(task)"),
    ("5 the giver advances", HANDOFF,
     "if (!task_is_spout(task) && task_advance(task, handoff->peer_watermark)) return; if (task_settle",
     "if (task_settle"),
    ("5 the giver flushes", HANDOFF, "if (task_settle(task, false)) return;", ""),
    ("5 the giver waits for downstream", HANDOFF,
     "if (!router_is_drained(task->router)) return false; ship_state",
     "ship_state"),
    ("5 state and timers are shipped", GROUPS, "append_group(parcel, task, groups[i], false);", ""),
    ("5 the watermark is shipped", HANDOFF, ".id = step.id, .value = handoff->peer_watermark}",
     ".id = step.id, .value = INT64_MIN}"),
    ("5 broadcast state is shipped", HANDOFF, "if (step->to_is_new) chain_copy_broadcast_state(",
     "if (false) chain_copy_broadcast_state("),
    ("5 the giver resumes", HANDOFF, "handoff->phase = HANDOFF_GIVER_DRAINING; resume_inlets(task);",
     "handoff->phase = HANDOFF_GIVER_DRAINING;"),
    ("5 a retiring giver closes its outputs", HANDOFF, "if (step.from_retires) retire(task, step.id);", ""),

    ("6 the receiver installs", HANDOFF,
     "chain_load_parcel(task->chain, (spate_string){handoff->parcel.data, handoff->parcel.size})", "false"),
    ("6 the receiver advances", HANDOFF,
     "if (!task_is_spout(task) && task_advance(task, handoff->peer_watermark)) return; handoff_fini",
     "handoff_fini"),
    ("6 parked rows go first", HANDOFF, "queue_move_to_front(&inlet->queue, &inlet->parked);",
     "queue_move_to_front(&inlet->parked, &inlet->queue);"
     "queue_move_to_front(&inlet->queue, &inlet->parked);"),
    ("6 the receiver resumes", HANDOFF,
     "handoff_fini(handoff); resume_inlets(task);", "handoff_fini(handoff);"),
    ("6 the receiver reports", HANDOFF,
     "task_report(task, SPATE__TASK_REPORT__KIND__INSTALLED, step_id);", ""),

    ("7 the receiver's report is awaited", STEP,
     "task_await(job, step->receiver, REPORT_BIT(INSTALLED));", ""),
    ("7 the giver's report is awaited", STEP, "task_await(job, step->giver, REPORT_BIT(SHIPPED));", ""),
    ("7 the upstream answers are awaited", STEP, "SPATE__ORDER__KIND__MOVE, REPORT_BIT(MOVED)",
     "SPATE__ORDER__KIND__MOVE, 0"),
    ("7 the removals downstream are awaited", STEP, "task_await(job, task, REPORT_BIT(REMOVED));", ""),

    ("HOLD is sent", HANDOFF, "router_punctuate(task->router, MESSAGE_HOLD, 0, INT64_MIN);", ""),
    ("HOLD is obeyed", INLETS,
     "case MESSAGE_HOLD: inlet->watermark = task->watermark;", "case MESSAGE_HOLD:"),
    ("HOLD is drained before READY", HANDOFF, "if (!router_is_drained(task->router)) return false; say_ready",
     "say_ready"),
    ("HOLD lasts until the splits are in", TASK, "if (!handoff_is_receiving(&task->handoff))", "if (true)"),

    ("MARKS go with the group", SAVER, "return state_load_marks(task->state.keyed, group, marks, error);",
     "return 0;"),
    ("MARKS include the trail of what was saved ahead", SAVER,
     "state_save_marks(place.state, place.group, &saver->trails[slot]);", ";"),
    ("MARKS stay behind if no checkpoint has their base", SAVER,
     "|| saver->flags[slot] & (SLOT_UNSAVED | SLOT_BASELESS))", "|| saver->flags[slot] & SLOT_UNSAVED)"),
    ("MARKS are recalled before the preview's patch", GROUPS,
     "if (is_leaving) saver_recall_changes(task, group);"
     " if (item.is_patch) state_save_changes(place.state, place.group, parcel); else",
     "if (item.is_patch) state_save_changes(place.state, place.group, parcel);"
     " if (is_leaving) saver_recall_changes(task, group); if (!item.is_patch)"),
)]
