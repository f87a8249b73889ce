#include "engine/net/keyfile.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/stat.h>

#include "engine/base/file.h"
#include "tests/support/suite.h"

static char path[4096];
static struct error error;

static struct keyfile write_sample(void)
{
    struct curve_pair coordinator;
    ASSERT_OK(curve_pair_generate(&coordinator, &error), &error);
    struct keyfile inviter = {.address = "[::1]:7627"}, key;
    memcpy(inviter.coordinator_key, coordinator.public_key, CURVE_KEY_TEXT_BYTES);
    ASSERT_OK(keyfile_make(&inviter, "edge-1", ROLE_WORKER, &key, &error), &error);
    snprintf(path, sizeof path, "%s/edge.key", scratch_folder());
    ASSERT_OK(keyfile_write(path, &key, &error), &error);
    return key;
}

START_TEST(a_key_file_is_private_and_reads_back)
{
    umask(0);
    struct keyfile written = write_sample(), key;
    struct stat found;
    ck_assert_int_eq(stat(path, &found), 0);
    ck_assert_int_eq(found.st_mode & 0777, 0600);
    ASSERT_OK(keyfile_read(path, &key, &error), &error);
    ck_assert_str_eq(key.name, "edge-1");
    ck_assert_int_eq(key.role, ROLE_WORKER);
    ck_assert_str_eq(key.address, "[::1]:7627");
    ck_assert_str_eq(key.coordinator_key, written.coordinator_key);
    ck_assert_mem_eq(&key.pair, &written.pair, sizeof key.pair);
}
END_TEST

START_TEST(a_bad_field_is_named)
{
    static const struct {
        const char *field, *json, *message;
    } cases[] = {
        {"version", "2", "it has version 2, and this Spate reads up to version 1"},
        {"version", "null", "it lacks \"version\""},
        {"role", "\"root\"", "unknown role 'root'"},
        {"name", "\"../up\"", "cannot name a member"},
        {"address", "\"somewhere\"", "HOST:PORT"},
        {"coordinators", "[\"somewhere\"]", "is not a list of at most 8 HOST:PORT"},
        {"coordinator_key", "\"short\"", "is not a CURVE key"},
        {"public_key", "\"0000000000000000000000000000000000000000\"", "are not a CURVE key pair"},
        {"secret_key", "\"00000000000000000000000000000000000000000\"", "is too long"},
        {"secret_key", "7", "it lacks \"secret_key\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct keyfile key = write_sample();
        json_t *object = json_load_file(path, 0, NULL);
        json_object_set_new(object, cases[i].field, json_loads(cases[i].json, JSON_DECODE_ANY, NULL));
        ck_assert_int_eq(json_dump_file(object, path, 0), 0);
        json_decref(object);
        ck_assert_int_eq(keyfile_read(path, &key, &error), ERROR_INVALID);
        ASSERT_CONTAINS(error.message, cases[i].message);
        ASSERT_CONTAINS(error.message, path);
    }
}
END_TEST

START_TEST(a_broken_file_is_not_quoted)
{
    struct keyfile key = write_sample();
    const char text[] = "{\"secret_key\": \"hush";
    ASSERT_OK(file_replace(path, text, strlen(text), 0600, &error), &error);
    ck_assert_int_eq(keyfile_read(path, &key, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "line 1 is not valid JSON");
    ck_assert_ptr_null(strstr(error.message, "hush"));
}
END_TEST

START_TEST(addresses_parse_or_are_refused)
{
    static const char *const good[][2] = {{"localhost:80", "localhost:80"},
                                          {"*:0", "0.0.0.0:0"},
                                          {":65535", "0.0.0.0:65535"},
                                          {"[::]:1", "[::]:1"}};
    static const char *const bad[] = {"",        "host",    "host:",  "host:65536",
                                      "host:-1", "host:8x", "::1:80", "a;b:80"};
    struct address address;
    char text[ADDRESS_TEXT_BYTES];
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        ASSERT_OK(address_parse(good[i][0], &address, &error), &error);
        address_format(&address, text);
        ck_assert_str_eq(text, good[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ASSERT_THAT(address_parse(bad[i], &address, &error) == ERROR_INVALID, "'%s' was accepted", bad[i]);
}
END_TEST

TEST_SUITE("keyfile", a_key_file_is_private_and_reads_back, a_bad_field_is_named, a_broken_file_is_not_quoted,
           addresses_parse_or_are_refused)
