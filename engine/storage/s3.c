/* Storage in an S3-compatible store, with five of its operations: GetObject, PutObject, CopyObject,
 * DeleteObject and ListObjectsV2. */
#include "engine/base/memory.h"
#include "engine/storage/s3_http.h"

enum {
    MAX_BUCKET_BYTES = 63,
    MAX_ANSWER_BYTES = 16 << 20, /* of all but reads */
    MAX_PAGES = 1 << 16,
};

struct object {
    char bucket[MAX_BUCKET_BYTES + 1];
    const char *key;
};

static int parse_address(const char *address, struct object *object, struct error *error)
{
    const char *bucket = address + strlen(S3_SCHEME);
    size_t size = strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-._");
    if (size == 0 || size > MAX_BUCKET_BYTES || (bucket[size] != '\0' && bucket[size] != '/'))
        return error_set(error, ERROR_INVALID,
                         "a bucket's name takes 1 to %d small letters, digits, '-', '.' and '_'",
                         MAX_BUCKET_BYTES);
    *object = (struct object){.key = bucket + size + (bucket[size] == '/')};
    memcpy(object->bucket, bucket, size);
    return 0;
}

int s3_check_address(const char *address, struct error *error)
{
    struct object object;
    if (parse_address(address, &object, error) == 0 && s3_check_environment(error) == 0)
        return 0;
    /* One with a password in it must not be shown. */
    error_prefix(error, "cannot use %s", strchr(address, '@') ? "that address" : address);
    return error ? (int)error->code : ERROR_INVALID;
}

/* ---- Listing ---- */

static void replace_entities(char *text)
{
    static const struct {
        const char *entity;
        char character;
    } entities[] = {{"&amp;", '&'},   {"&lt;", '<'},  {"&gt;", '>'},  {"&quot;", '"'},
                    {"&apos;", '\''}, {"&#34;", '"'}, {"&#39;", '\''}};
    for (char *at = strchr(text, '&'); at; at = strchr(at + 1, '&')) {
        size_t i = 0;
        while (i < COUNT_OF(entities) && strncmp(at, entities[i].entity, strlen(entities[i].entity)) != 0)
            i++;
        if (i == COUNT_OF(entities))
            continue;
        const char *rest = at + strlen(entities[i].entity);
        *at = entities[i].character;
        memmove(at + 1, rest, strlen(rest) + 1);
    }
}

static int take_entry(const struct storage_request *request, const char *xml, bool is_folder,
                      struct error *error)
{
    char *key = s3_element(xml, is_folder ? "Prefix" : "Key", NULL), *size = s3_element(xml, "Size", NULL);
    int status = 0;
    if (key && *key && (size || is_folder)) {
        key[strlen(key) - is_folder] = '\0';
        replace_entities(key);
        const char *slash = strrchr(key, '/'), *name = slash ? slash + 1 : key;
        uint64_t bytes = size ? strtoull(size, NULL, 10) : 0;
        if (*name) /* some tools make an empty object for the folder itself */
            status = request_add_entry(request, (struct storage_entry){string_copy(name), bytes, is_folder},
                                       error);
    } else {
        status = problem_set(error, STORAGE_OUTAGE, "the store's answer is not a listing");
    }
    free(key);
    free(size);
    return status;
}

static int take_entries(const struct storage_request *request, const char *page, bool are_folders,
                        struct error *error)
{
    int status = 0;
    const char *name = are_folders ? "CommonPrefixes" : "Contents";
    for (char *element; status == 0 && (element = s3_element(page, name, &page)); free(element))
        status = take_entry(request, element, are_folders, error);
    return status;
}

/* Sets `token` to that of the next page, or to NULL. A page that is cut short must not pass for the last. */
static int take_page(const struct storage_request *request, const char *page, char **token,
                     struct error *error)
{
    bool has_more = strstr(page, "<IsTruncated>true<") != NULL;
    free(*token);
    *token = has_more ? s3_element(page, "NextContinuationToken", NULL) : NULL;
    if (!strstr(page, "</ListBucketResult>") || (has_more && (!*token || !**token)))
        return problem_set(error, STORAGE_OUTAGE, "the store's answer is not a listing");
    if (*token)
        replace_entities(*token);
    int status = take_entries(request, page, false, error);
    return status ? status : take_entries(request, page, true, error);
}

static void write_query(struct buffer *query, const char *folder, const char *token)
{
    query->size = 0;
    if (token) {
        buffer_append_text(query, "continuation-token=");
        s3_append_encoded(query, token, false);
        buffer_append_byte(query, '&');
    }
    buffer_append_text(query, "delimiter=%2F&list-type=2&prefix=");
    s3_append_encoded(query, folder, false);
    buffer_append_text(query, *folder ? "%2F" : "");
}

static int list(const struct storage_request *request, struct s3_exchange *exchange, struct error *error)
{
    const char *folder = exchange->key;
    exchange->key = "";
    struct buffer query = {0};
    char *token = NULL;
    int status = 0;
    for (uint32_t page = 0; status == 0 && (page == 0 || token); page++) {
        write_query(&query, folder, token);
        exchange->query = buffer_text(&query);
        exchange->answer->size = 0;
        status = page < MAX_PAGES ? s3_exchange(exchange, error)
                                  : problem_set(error, STORAGE_OUTAGE, "the listing does not end");
        if (status == 0)
            status = take_page(request, buffer_text(exchange->answer), &token, error);
    }
    exchange->query = NULL;
    free(token);
    buffer_fini(&query);
    return status;
}

/* ---- The rest ---- */

static int copy(const struct storage_request *request, struct s3_exchange *exchange, struct error *error)
{
    struct buffer header = {0};
    buffer_append_text(&header, "x-amz-copy-source: /");
    s3_append_encoded(&header, request->source + strlen(S3_SCHEME), true);
    exchange->method = "PUT";
    exchange->header = buffer_text(&header);
    int status = s3_exchange(exchange, error);
    exchange->header = NULL;
    buffer_fini(&header);
    /* The status is sent before the copy is made. */
    if (status == 0 && !strstr(buffer_text(exchange->answer), "</CopyObjectResult>"))
        return problem_set(error, STORAGE_OUTAGE, "the store did not finish the copy");
    return status;
}

static int send_request(const struct storage_request *request, struct s3_exchange *exchange,
                        struct error *error)
{
    switch (request->kind) {
    case REQUEST_MAKE_FOLDER:
        return 0;
    case REQUEST_LIST:
        return list(request, exchange, error);
    case REQUEST_COPY:
        return copy(request, exchange, error);
    case REQUEST_READ:
        exchange->answer = request->content;
        exchange->answer_limit = request->size;
        break;
    case REQUEST_WRITE:
        exchange->method = "PUT";
        exchange->body = request->bytes;
        exchange->body_size = request->size;
        break;
    case REQUEST_REMOVE:
        exchange->method = "DELETE";
        break;
    case REQUEST_FIND: /* not by HEAD, whose errors have no code */
        break;
    }
    return s3_exchange(exchange, error);
}

int s3_try(const struct storage_request *request, struct error *error)
{
    static const char *const verbs[] = {
        [REQUEST_FIND] = "reach",      [REQUEST_READ] = "read",    [REQUEST_LIST] = "list",
        [REQUEST_WRITE] = "write",     [REQUEST_COPY] = "copy to", [REQUEST_REMOVE] = "remove",
        [REQUEST_MAKE_FOLDER] = "make"};
    struct object object;
    struct buffer answer = {0};
    int status = parse_address(request->address, &object, error);
    if (status == 0) {
        struct s3_exchange exchange = {.method = "GET",
                                       .bucket = object.bucket,
                                       .key = object.key,
                                       .is_cancelled = request->is_cancelled,
                                       .answer = &answer,
                                       .answer_limit = MAX_ANSWER_BYTES};
        status = send_request(request, &exchange, error);
    }
    buffer_fini(&answer);
    if (status)
        error_prefix(error, "cannot %s %s", verbs[request->kind], request->address);
    return status;
}
