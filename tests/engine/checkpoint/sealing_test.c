#include "engine/checkpoint/sealing.h"

#include "tests/support/suite.h"

/* "state" in the context "header" under the key numbered 7, by Python's `cryptography`. */
static const char STORED[] =
    "sixteen of salt.twelve bytes"
    "\x6e\xc5\x2a\xb3\x5d\x3c\xaa\xcc\xb3\xff\x79\xf9\x93\x23\xa7\xd5\x1c\x91\xd6\x01\x73";

static struct snapshot_key key_numbered(uint8_t number)
{
    struct snapshot_key key;
    snapshot_key_init(&key, (uint8_t[SECRET_BYTES]){number});
    return key;
}

static spate_string text(const char *content)
{
    return spate_bytes(content, strlen(content));
}

static bool opens(struct sealer *sealer, const char *context, const char *sealed, size_t size)
{
    struct buffer plain = {0};
    bool is_open = sealer_open(sealer, text(context), spate_bytes(sealed, size), &plain, NULL) == 0;
    ck_assert_str_eq(buffer_text(&plain), is_open ? "state" : "");
    buffer_fini(&plain);
    return is_open;
}

START_TEST(what_is_stored_opens_only_with_its_key_and_context)
{
    struct snapshot_key key = key_numbered(7), other = key_numbered(8);
    ck_assert_uint_eq(key.id, UINT64_C(0xa29d6670fb984cd3));
    ck_assert_uint_ne(key.id, other.id);
    ck_assert(opens(&(struct sealer){.key = &key}, "header", STORED, sizeof STORED - 1));
    ck_assert(!opens(&(struct sealer){.key = &key}, "another", STORED, sizeof STORED - 1));
    ck_assert(!opens(&(struct sealer){.key = &other}, "header", STORED, sizeof STORED - 1));
    ck_assert(!opens(&(struct sealer){0}, "header", STORED, sizeof STORED - 1));
}
END_TEST

START_TEST(any_change_or_cut_is_noticed)
{
    struct snapshot_key key = key_numbered(7);
    struct sealer sealer = {.key = &key};
    for (size_t at = 0; at < sizeof STORED - 1; at++) {
        char changed[sizeof STORED];
        memcpy(changed, STORED, sizeof STORED);
        changed[at] ^= 1;
        ck_assert(!opens(&sealer, "header", changed, sizeof STORED - 1));
        ck_assert(!opens(&sealer, "header", STORED, at));
    }
}
END_TEST

START_TEST(a_sealer_never_seals_under_a_salt_that_it_has_read)
{
    struct snapshot_key key = key_numbered(7);
    struct sealer sealer = {.key = &key};
    struct buffer first = {0}, second = {0};
    sealer_seal(&sealer, text("header"), text("state"), &first);
    ck_assert(opens(&sealer, "header", STORED, sizeof STORED - 1));
    sealer_seal(&sealer, text("header"), text("state"), &second);
    ck_assert_uint_eq(second.size, strlen("state") + SEALING_OVERHEAD_BYTES);
    ck_assert_mem_ne(second.data, STORED, SEALING_SALT_BYTES);
    ck_assert(opens(&sealer, "header", first.data, first.size));
    ck_assert(opens(&sealer, "header", second.data, second.size));
    buffer_fini(&first);
    buffer_fini(&second);
}
END_TEST

TEST_SUITE("sealing", what_is_stored_opens_only_with_its_key_and_context, any_change_or_cut_is_noticed,
           a_sealer_never_seals_under_a_salt_that_it_has_read)
