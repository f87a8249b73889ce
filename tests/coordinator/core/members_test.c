#include "tests/support/core_rig.h"
#include "tests/support/suite.h"

static Spate__Reply *revoke_member(struct rig_peer *peer, char *name, uint64_t id)
{
    Spate__Request__Revoke revoke = SPATE__REQUEST__REVOKE__INIT;
    revoke.name = name;
    return rig_ask(peer, RIG_REQUEST(REVOKE, .id = id, .revoke = &revoke));
}

static Spate__Reply *invite_member(struct rig_peer *peer, char *name, char *role, char *key)
{
    Spate__Request__Invite invite = SPATE__REQUEST__INVITE__INIT;
    invite.name = name;
    invite.role = role;
    invite.public_key = key;
    return rig_ask(peer, RIG_REQUEST(INVITE, .invite = &invite));
}

static Spate__Reply *list(struct rig_peer *peer)
{
    return rig_ask(peer, RIG_REQUEST(LIST, .list = RIG_EMPTY));
}

static char SPARE_KEY[] = "1111111111111111111111111111111111111111";

START_TEST(only_an_admin_changes_things_and_a_worker_cannot_even_look)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_peer *viewer = rig_invite("vera", "viewer"), *worker = rig_invite("w1", "worker");
    Spate__Request__Scale scale = SPATE__REQUEST__SCALE__INIT;
    scale.target = RIG_TARGET("job");
    for (int i = 0; i < 2; i++) {
        struct rig_peer *peer = i ? viewer : worker;
        rig_expect_failure(rig_submit(peer, "job", 1), ERROR_FAILED, "may not submit");
        rig_expect_failure(rig_ask(peer, RIG_REQUEST(SCALE, .scale = &scale)), ERROR_FAILED, "may not scale");
        rig_expect_failure(rig_ask(peer, RIG_REQUEST(STOP, .stop = scale.target)), ERROR_FAILED,
                           "may not stop");
        rig_expect_failure(invite_member(peer, "x", "admin", SPARE_KEY), ERROR_FAILED, "may not invite");
        rig_expect_failure(revoke_member(peer, "w1", 0), ERROR_FAILED, "may not revoke");
    }
    ck_assert_str_eq(rig_expect_success(list(viewer)), "[]");
    rig_expect_failure(list(worker), ERROR_FAILED, "the key of 'w1' has the role worker");
    ASSERT_CONTAINS(rig_join(viewer)->refusal, "only a worker's key can join");
    ck_assert_str_eq(rig_workers(), "");
    rig_end();
}
END_TEST

START_TEST(a_revoked_key_is_refused_at_once_and_after_a_restart)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS), *viewer = rig_invite("vera", "viewer");
    struct rig_peer *worker = rig_join(rig_invite("w1", "worker"));
    rig_expect_success(rig_submit(admin, "job", 1));
    ck_assert_ptr_null(rig_ask(viewer, RIG_REQUEST(WAIT, .wait = RIG_TARGET("job"))));
    rig_expect_success(revoke_member(admin, "vera", 0));
    rig_expect_success(revoke_member(admin, "w1", 0));
    ASSERT_CONTAINS(worker->refusal, "revoked");
    ASSERT_CONTAINS(rig_expect_success(list(admin)), "its worker was revoked");
    ck_assert_ptr_null(viewer->reply); /* it is not told how the job ended */
    ck_assert_str_eq(rig_workers(), "");
    for (int restarts = 0; restarts < 2; restarts++, rig_restart_core()) {
        *viewer->refusal = '\0';
        ck_assert_ptr_null(list(viewer));
        ASSERT_CONTAINS(viewer->refusal, "unknown or revoked");
    }
    rig_end();
}
END_TEST

START_TEST(the_last_admin_stays)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_expect_failure(revoke_member(admin, "admin", 0), ERROR_INVALID, "the last admin");
    struct rig_peer *second = rig_invite("ann", "admin");
    rig_expect_success(revoke_member(admin, "admin", 0));
    ck_assert_ptr_null(list(admin));
    rig_expect_failure(revoke_member(second, "ann", 0), ERROR_INVALID, "the last admin");
    rig_end();
}
END_TEST

START_TEST(bad_invitations_are_refused)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_expect_failure(invite_member(admin, "admin", "viewer", SPARE_KEY), ERROR_INVALID, "already a member");
    rig_expect_failure(invite_member(admin, "a b", "viewer", SPARE_KEY), ERROR_INVALID,
                       "cannot name a member");
    rig_expect_failure(invite_member(admin, "x", "coordinator", SPARE_KEY), ERROR_INVALID, "unknown role");
    rig_expect_failure(invite_member(admin, "x", "viewer", "short"), ERROR_INVALID, "not a CURVE key");
    rig_expect_success(invite_member(admin, "x", "viewer", SPARE_KEY));
    rig_expect_success(invite_member(admin, "x", "viewer", SPARE_KEY));
    rig_expect_failure(invite_member(admin, "y", "admin", SPARE_KEY), ERROR_INVALID, "already has that key");
    rig_end();
}
END_TEST

START_TEST(a_repeated_request_gets_its_first_answer_which_no_other_member_sees)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS), *other = rig_invite("ann", "admin");
    rig_invite("vera", "viewer");
    rig_expect_success(revoke_member(admin, "vera", 777));
    rig_expect_success(revoke_member(admin, "vera", 777));
    Spate__Request *reminder = RIG_REQUEST(REMIND, .id = 777, .remind = RIG_EMPTY);
    rig_expect_success(rig_ask(admin, reminder));
    ck_assert_int_eq(rig_ask(other, reminder)->progress, SPATE__REPLY__PROGRESS__UNKNOWN);
    rig_expect_failure(revoke_member(admin, "vera", 778), ERROR_INVALID, "no member is named 'vera'");
    rig_end();
}
END_TEST

START_TEST(another_protocol_version_is_refused)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    Spate__ToCoordinator message = SPATE__TO_COORDINATOR__INIT;
    message.version = PROTOCOL_VERSION + 1;
    rig_send(admin, &message);
    ASSERT_CONTAINS(admin->refusal, "and this command speaks version 2; upgrade the coordinator");
    rig_end();
}
END_TEST

TEST_SUITE("members", only_an_admin_changes_things_and_a_worker_cannot_even_look,
           a_revoked_key_is_refused_at_once_and_after_a_restart, the_last_admin_stays,
           bad_invitations_are_refused, a_repeated_request_gets_its_first_answer_which_no_other_member_sees,
           another_protocol_version_is_refused)
