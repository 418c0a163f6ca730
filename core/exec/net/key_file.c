/* A key file is eight words: a title and a version, and three names with their values. Keys are in
 * hexadecimal, which needs no quoting in YAML or in a shell. */
#include "core/exec/net/key_file.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>

#define FORMAT_VERSION "1"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_FILE_BYTES = 4096,
    WORD_COUNT = 8
};

static const char *const titles[] = {
    [KEYS_TO_JOIN] = "sspfw-join-file", [KEYS_TO_SERVE] = "sspfw-server-keys"};
static const char *const server_key_names[] = {
    [KEYS_TO_JOIN] = "server_public_key", [KEYS_TO_SERVE] = "server_secret_key"};
static const char process_key_name[] = "process_secret_key";
static const char hex_digits[] = DIGITS "abcdef";

bool address_parse(struct address *address, const char *text) {
    const char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, DIGITS)])
        return false;
    const size_t length = (size_t)(colon - text);
    const bool is_host =
        text[0] == '['
            ? length > 2 && colon[-1] == ']' && strspn(text + 1, DIGITS LETTERS ":.%") == length - 2
            : length > 0 && text[0] != '-' && text[0] != '.' && strspn(text, DIGITS LETTERS ".-_") == length;
    const unsigned long port = strtoul(colon + 1, NULL, 10);
    if (!is_host || length >= sizeof address->host || port > UINT16_MAX)
        return false;
    *address = (struct address){.port = (uint16_t)port};
    memcpy(address->host, text, length);
    return true;
}

const char *address_resolve(struct address *address) {
    if (address_is_ipv6(address))
        return NULL;
    struct addrinfo *found = NULL;
    const int problem = getaddrinfo(address->host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found);
    if (problem)
        return gai_strerror(problem);
    inet_ntop(AF_INET, &((struct sockaddr_in *)(void *)found->ai_addr)->sin_addr, address->host,
              sizeof address->host);
    freeaddrinfo(found);
    return NULL;
}

void hex_encode(char *text, const uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

static bool decode_key(uint8_t key[KEY_BYTES], const char *word) {
    if (strlen(word) != 2 * (size_t)KEY_BYTES || word[strspn(word, hex_digits)])
        return false;
    for (size_t i = 0; i < KEY_BYTES; i++)
        key[i] = (uint8_t)strtoul((char[]){word[2 * i], word[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

const char *key_file_decode(struct key_file *keys, enum key_file_kind kind, const char *bytes, size_t size) {
    if (size > MAX_FILE_BYTES)
        return "it is too long";
    /* The words are ASCII. Any other byte, as of a byte order mark or a no-break space, separates words, and
     * the zeros of UTF-16 are left out. */
    char text[MAX_FILE_BYTES + 1], *end = text;
    for (size_t i = 0; i < size; i++)
        if (bytes[i])
            *end++ = (char)(bytes[i] > ' ' && bytes[i] <= '~' ? bytes[i] : ' ');
    *end = '\0';
    const char *words[WORD_COUNT + 1];
    for (int i = 0; i <= WORD_COUNT; i++) {
        const char *word = strtok_r(i == 0 ? text : NULL, " ", &end);
        words[i] = word ? word : "";
    }
    *keys = (struct key_file){0};
    if (!words[0][0])
        return "it is empty";
    if (kind == KEYS_TO_JOIN && strcmp(words[0], titles[KEYS_TO_SERVE]) == 0)
        return "it has the server's own keys, which should stay with the server";
    if (strcmp(words[0], titles[kind]) != 0)
        return "it does not start as a file of keys does";
    if (words[1][0] && strcmp(words[1], FORMAT_VERSION) != 0)
        return "it is from another release of sspfw";
    if (strcmp(words[2], "address") != 0 || !address_parse(&keys->address, words[3]) || !keys->address.port)
        return "its second line is not `address HOST:PORT`";
    if (strcmp(words[4], server_key_names[kind]) != 0 || !decode_key(keys->server_key, words[5]))
        return "the server's key, on its third line, is missing or damaged";
    if (strcmp(words[6], process_key_name) != 0 || !decode_key(keys->process_key, words[7]))
        return "the processes' key, on its fourth line, is missing or damaged";
    return words[WORD_COUNT][0] ? "it goes on after its fourth line" : NULL;
}

bool key_file_read(struct key_file *keys, enum key_file_kind kind, struct file_location location,
                   struct error *error) {
    struct arena scratch = {0};
    struct key_file decoded;
    size_t size = 0;
    const char *bytes = file_read_at(&scratch, location, MAX_FILE_BYTES, &size, error);
    const char *fault = bytes ? key_file_decode(&decoded, kind, bytes, size) : NULL;
    arena_free(&scratch);
    if (fault)
        return refuse(error, "cannot use %s: %s; %s", location.path, fault,
                      kind == KEYS_TO_JOIN
                          ? "give a copy of the join.key in the server's run folder"
                          : "remove it to get new keys, and give every process the new join.key");
    if (bytes)
        *keys = decoded;
    return bytes != NULL;
}

bool key_file_write(const struct key_file *keys, enum key_file_kind kind, struct file_location location,
                    struct error *error) {
    char server_key[2 * KEY_BYTES + 1], process_key[2 * KEY_BYTES + 1];
    hex_encode(server_key, keys->server_key, KEY_BYTES);
    hex_encode(process_key, keys->process_key, KEY_BYTES);
    struct output_file file;
    if (!output_open_private(&file, location, error))
        return false;
    fprintf(file.stream, "%s " FORMAT_VERSION "\naddress %s:%u\n%s %s\n%s %s\n", titles[kind],
            keys->address.host, keys->address.port, server_key_names[kind], server_key, process_key_name,
            process_key);
    if (output_sync(&file, error))
        return output_close(&file, error);
    output_discard(&file);
    return false;
}
