#include "engine/base/protobuf.h"
#include "engine/crypto/keys.h"
#include "engine/sandbox/sandbox.h"
#include "tests/support/rig_nodes.h"
#include "tests/support/suite.h"

/* What a member's command would send. */
struct offering {
    struct buffer function, claim;
};

static ProtobufCBinaryData binary(const void *bytes, size_t size)
{
    return (ProtobufCBinaryData){size, (uint8_t *)bytes};
}

static Spate__NamedFunction content(const char *name, const char *code, const char *pin)
{
    Spate__NamedFunction function = SPATE__NAMED_FUNCTION__INIT;
    function.name = (char *)name;
    function.code = binary(code, strlen(code));
    function.pin = (char *)pin;
    return function;
}

static struct offering sign_as(const char *member, Spate__NamedFunction function)
{
    char key[CURVE_KEY_TEXT_BYTES];
    rig_make_key(member, key);
    Spate__SignerClaim claim = SPATE__SIGNER_CLAIM__INIT;
    claim.public_key = key;
    struct offering offering = {0};
    sign_message(binary(key, SECRET_BYTES), &function.base, &offering.function);
    sign_message(binary(key, SECRET_BYTES), &claim.base, &offering.claim);
    return offering;
}

/* Takes the offering. */
static Spate__Reply *hand_in(struct rig_peer *peer, struct offering offering)
{
    Spate__Request__PublishFunction request = SPATE__REQUEST__PUBLISH_FUNCTION__INIT;
    request.function = binary(offering.function.data, offering.function.size);
    request.claim = binary(offering.claim.data, offering.claim.size);
    Spate__Reply *reply = rig_ask(peer, RIG_REQUEST(PUBLISH_FUNCTION, .publish_function = &request));
    buffer_fini(&offering.function);
    buffer_fini(&offering.claim);
    return reply;
}

static Spate__Reply *publish(struct rig_peer *peer, const char *name, const char *code, const char *pin)
{
    return hand_in(peer, sign_as(peer->name, content(name, code, pin)));
}

static Spate__Reply *withdraw(struct rig_peer *peer, char *name)
{
    Spate__Request__RemoveFunction request = SPATE__REQUEST__REMOVE_FUNCTION__INIT;
    request.name = name;
    return rig_ask(peer, RIG_REQUEST(REMOVE_FUNCTION, .remove_function = &request));
}

static const char *list(struct rig_peer *peer)
{
    return rig_expect_success(rig_ask(peer, RIG_REQUEST(FUNCTIONS, .functions = RIG_EMPTY)));
}

/* Since the last call. */
static const char *arrivals(struct rig_node *node)
{
    const char *text = buffer_text(&node->arrivals);
    node->arrivals.size = 0;
    return text;
}

START_TEST(code_comes_once_a_session_and_before_its_directory)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_expect_success(publish(admin, "/fn/a", "first", NULL));
    struct rig_node *node = rig_node_add("w1");
    ck_assert_str_eq(arrivals(node), "/fn/a [1] ");
    rig_expect_success(publish(admin, "/fn/b", "second", NULL));
    rig_expect_success(publish(admin, "/fn/a", "abc", NULL));
    rig_expect_success(withdraw(admin, "/fn/b"));
    ck_assert_str_eq(arrivals(node), "/fn/b [2] /fn/a [2] [1] ");

    rig_restart_core();
    rig_node_restart(node);
    ck_assert_str_eq(arrivals(node), "/fn/a [1] ");
    ck_assert_mem_eq(node->directory->functions[0]->hash.data, "\xba\x78\x16\xbf", 4);
    char key[CURVE_KEY_TEXT_BYTES];
    uint8_t signer[SIGNER_BYTES];
    rig_make_key("admin", key);
    signer_of(binary(key, SECRET_BYTES), signer);
    ck_assert_mem_eq(node->directory->functions[0]->signer.data, signer, SIGNER_BYTES);
    rig_expect_failure(withdraw(admin, "/fn/b"), ERROR_INVALID, "no function is named '/fn/b'");
    rig_nodes_end();
}
END_TEST

START_TEST(pinned_code_reaches_only_its_worker)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *other = rig_node_add("w1"), *chosen = rig_node_add("w2");
    rig_expect_success(publish(admin, "/fn/a", "secret", "w2"));
    ck_assert_str_eq(arrivals(chosen), "[0] /fn/a [1] ");
    ck_assert_str_eq(arrivals(other), "[0] [0] [1] ");
    rig_restart_core();
    rig_node_restart(other);
    ck_assert_str_eq(arrivals(other), "[1] ");
    ck_assert_str_eq(other->directory->functions[0]->pin, "w2");
    rig_expect_success(publish(admin, "/fn/a", "secret", NULL));
    ck_assert_str_eq(arrivals(other), "/fn/a [1] ");

    rig_expect_failure(publish(admin, "/fn/a", "x", "w3"), ERROR_INVALID, "no worker is named 'w3'");
    rig_expect_failure(publish(admin, "/fn/a", "x", "admin"), ERROR_INVALID, "is no worker");
    rig_nodes_end();
}
END_TEST

START_TEST(a_change_is_answered_once_every_node_has_it_or_is_lost)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_node_add("w1");
    struct rig_node *slow = rig_node_add("w2");
    slow->is_slow = true;
    ck_assert_ptr_null(publish(admin, "/fn/a", "code", NULL));
    rig_pass_seconds(2 * RIG_WORKER_TIMEOUT_S);
    ck_assert_ptr_null(admin->reply);
    rig_node_report(slow);
    rig_expect_success(admin->reply);

    ck_assert_ptr_null(withdraw(admin, "/fn/a"));
    rig_node_lose(slow);
    rig_expect_success(admin->reply);
    rig_nodes_end();
}
END_TEST

START_TEST(only_code_that_its_admin_has_signed_is_taken)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS), *viewer = rig_invite("vera", "viewer");
    struct rig_node *node = rig_node_add("w1");
    Spate__NamedFunction function = content("/fn/a", "honest", NULL);
    struct offering offering = sign_as("admin", function);
    offering.function.size = 0;
    protobuf_append(&offering.function, &function.base);
    rig_expect_failure(hand_in(admin, offering), ERROR_INVALID, "is not signed");

    offering = sign_as("admin", function);
    *(char *)memmem(offering.function.data, offering.function.size, "honest", strlen("honest")) = 'H';
    rig_expect_failure(hand_in(admin, offering), ERROR_INVALID, "signature does not hold");

    rig_expect_failure(hand_in(admin, sign_as("vera", function)), ERROR_INVALID, "a key of 'admin'");
    struct offering own = sign_as("admin", function), foreign = sign_as("vera", function);
    rig_expect_failure(hand_in(admin, (struct offering){foreign.function, own.claim}), ERROR_INVALID,
                       "a key of 'admin'");
    buffer_fini(&foreign.claim);
    rig_expect_failure(hand_in(admin, (struct offering){.function = own.function}), ERROR_INVALID,
                       "a key of 'admin'");

    rig_expect_failure(publish(viewer, "/fn/a", "code", NULL), ERROR_FAILED, "may not publish a function");
    rig_expect_failure(withdraw(viewer, "/fn/a"), ERROR_FAILED, "may not remove a function");
    ck_assert_str_eq(list(viewer), "[]");
    ck_assert_str_eq(arrivals(node), "[0] ");
    rig_nodes_end();
}
END_TEST

START_TEST(revoking_a_member_withdraws_its_functions_for_good)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS), *ana = rig_invite("ana", "admin");
    struct rig_node *node = rig_node_add("w1");
    rig_expect_success(publish(ana, "/fn/hers", "code", NULL));
    rig_expect_success(publish(ana, "/fn/replaced", "code", NULL));
    rig_expect_success(publish(admin, "/fn/replaced", "code", NULL));
    rig_revoke("ana");
    for (int restarts = 0; restarts < 2; restarts++, rig_restart_core(), rig_node_restart(node)) {
        ck_assert_uint_eq(node->directory->n_functions, 1);
        ck_assert_str_eq(node->directory->functions[0]->name, "/fn/replaced");
    }
    rig_nodes_end();
}
END_TEST

START_TEST(damaged_code_in_the_store_is_left_out)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    struct error error;
    struct store_function damaged = {"/fn/a", "admin", 1, binary("rubbish", strlen("rubbish"))};
    ASSERT_OK(rig.store->save_function(rig.store, &damaged, &error), &error);
    rig_restart_core();
    ck_assert_str_eq(list(admin), "[]");
    rig_nodes_end();
}
END_TEST

START_TEST(names_sizes_and_the_number_of_functions_are_limited)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_expect_failure(publish(admin, "/fn", "code", NULL), ERROR_INVALID, "is /fn/NAME");
    rig_expect_failure(publish(admin, "/fn/seq=1", "code", NULL), ERROR_INVALID, "plain components");
    rig_expect_failure(publish(admin, "/fn/%61", "code", NULL), ERROR_INVALID, "signed as /fn/a");
    rig_expect_failure(publish(admin, "/fn/a", "\x1bLua", NULL), ERROR_INVALID, "is not text");
    struct arena arena = {0};
    char *code = memset(arena_new(&arena, SANDBOX_MAX_CODE_BYTES + 2, 1), ' ', SANDBOX_MAX_CODE_BYTES + 1);
    rig_expect_failure(publish(admin, "/fn/0", code, NULL), ERROR_INVALID, "is larger than");
    rig_expect_success(publish(admin, "/fn/0", code + 1, NULL));

    for (int i = 1; i < CORE_MAX_FUNCTIONS; i++)
        rig_expect_success(publish(admin, arena_format(&arena, "/fn/%d", i), "code", NULL));
    rig_expect_failure(publish(admin, "/fn/more", "code", NULL), ERROR_FAILED, "which is the limit");
    rig_expect_success(publish(admin, "/fn/0", "code", NULL));
    arena_fini(&arena);
    rig_nodes_end();
}
END_TEST

TEST_SUITE("functions", code_comes_once_a_session_and_before_its_directory,
           pinned_code_reaches_only_its_worker, a_change_is_answered_once_every_node_has_it_or_is_lost,
           only_code_that_its_admin_has_signed_is_taken, revoking_a_member_withdraws_its_functions_for_good,
           damaged_code_in_the_store_is_left_out, names_sizes_and_the_number_of_functions_are_limited)
