/* The handler of fatal signals. It finds the innermost call that lies in a plugin's code. What it runs uses
 * no heap, no stdio and no lock. */
#include "core/loader/crash.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/base/arena.h"
#include "core/base/shell.h"
#include "core/os/signal_stack.h"

enum {
    MAX_FRAMES = 128,
    MAX_NAME = 256
};

/* The addresses of one plugin's code. Never freed, since the libraries stay loaded. */
struct plugin_code {
    uintptr_t base, first, end;
    const char *kind;
    char *name, *path;
    char *quoted_path; /* for a shell */
    bool bundled;
    struct plugin_code *next;
};

static _Atomic(struct plugin_code *) loaded_code;

static const struct {
    int number;
    const char *name;
} fatal[] = {{SIGSEGV, "SIGSEGV (a bad address, or a stack overflow)"},
             {SIGBUS, "SIGBUS (a bad address)"},
             {SIGFPE, "SIGFPE (an integer division by zero, or the like)"},
             {SIGILL, "SIGILL (an instruction that this processor lacks, or a trap)"},
             {SIGABRT, "SIGABRT (abort, or a failed assertion)"}};

static const struct plugin_code *code_at(uintptr_t address) {
    const struct plugin_code *code = atomic_load(&loaded_code);
    while (code && (address < code->first || address >= code->end))
        code = code->next;
    return code;
}

static int find_code_range(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    struct plugin_code *code = context;
    if (library->dlpi_addr != code->base)
        return 0;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            code->first = code->first ? code->first : code->base + segment->p_vaddr;
            code->end = code->base + segment->p_vaddr + segment->p_memsz;
        }
    return 1;
}

void crash_note_plugin(void *library, const char *kind, const char *name, const char *path, bool bundled) {
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return;
    struct plugin_code new_code = {
        .base = map->l_addr, .kind = kind, .bundled = bundled, .next = loaded_code};
    dl_iterate_phdr(find_code_range, &new_code);
    if (code_at(new_code.first))
        return;
    void *frame = NULL;
    backtrace(&frame, 1); /* its first call loads the unwinder, which a handler must not do */
    struct plugin_code *code = malloc(sizeof *code);
    new_code.name = strdup(name);
    new_code.path = strdup(path);
    struct arena scratch = {0};
    new_code.quoted_path = strdup(shell_word(&scratch, path));
    arena_free(&scratch);
    if (!code || !new_code.name || !new_code.path || !new_code.quoted_path)
        memory_exhausted();
    *code = new_code;
    atomic_store(&loaded_code, code);
}

/* ---- In the handler ---- */

static bool read_at(int file, void *to, size_t size, uint64_t offset) {
    return pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

/* Looks in the file's own table of symbols, which unlike the dynamic one has static functions. */
static bool find_function(int file, uintptr_t offset, char name[static MAX_NAME]) {
    Elf64_Ehdr header;
    Elf64_Shdr table = {0}, names;
    Elf64_Sym symbol;
    if (!read_at(file, &header, sizeof header, 0))
        return false;
    for (size_t i = 0; i < header.e_shnum && table.sh_type != SHT_SYMTAB; i++)
        if (!read_at(file, &table, sizeof table, header.e_shoff + i * sizeof table))
            return false;
    if (table.sh_type != SHT_SYMTAB ||
        !read_at(file, &names, sizeof names, header.e_shoff + table.sh_link * sizeof names))
        return false;
    for (size_t at = 0; at < table.sh_size && read_at(file, &symbol, sizeof symbol, table.sh_offset + at);
         at += sizeof symbol)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && offset - symbol.st_value < symbol.st_size)
            return pread(file, name, MAX_NAME - 1, (off_t)(names.sh_offset + symbol.st_name)) > 0;
    return false;
}

static const char *hexadecimal(uintptr_t number, char digits[static 2 * sizeof number + 1]) {
    char *first = digits + 2 * sizeof number;
    *first = '\0';
    do
        *--first = "0123456789abcdef"[number % 16];
    while (number /= 16);
    return first;
}

/* Uses one write, so that the lines of several ranks do not mix. */
static void report_crash(const struct plugin_code *code, uintptr_t address, const char *signal_name) {
    static char line[3 * PATH_MAX], function[MAX_NAME];
    char digits[2 * sizeof address + 1];
    const int file = open(code->path, O_RDONLY | O_CLOEXEC);
    const bool named = file >= 0 && find_function(file, address - code->base, function);
    const char *const words[] = {"error: ",
                                 code->kind,
                                 " `",
                                 code->name,
                                 "` crashed",
                                 named ? " in `" : "",
                                 function,
                                 named ? "`" : "",
                                 " with ",
                                 signal_name,
                                 "; for the line, run: addr2line -e ",
                                 code->quoted_path,
                                 " 0x",
                                 hexadecimal(address - code->base, digits)};
    char *end = line;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        end = mempcpy(end, words[i], strnlen(words[i], (size_t)(line + sizeof line - 1 - end)));
    *end++ = '\n';
    const ssize_t written = write(STDERR_FILENO, line, (size_t)(end - line));
    (void)written;
}

/* The instruction that faulted or, after a call through a bad pointer, that call. The unwinder cannot start
 * from such a pointer. */
static uintptr_t fault_address(const siginfo_t *cause, const ucontext_t *state) {
#if defined(__x86_64__)
    const uintptr_t counter = (uintptr_t)state->uc_mcontext.gregs[REG_RIP];
    const uintptr_t *stack = NULL;
    memcpy((void *)&stack, &state->uc_mcontext.gregs[REG_RSP], sizeof stack);
    return cause->si_signo == SIGSEGV && counter == (uintptr_t)cause->si_addr ? *stack - 1 : counter;
#elif defined(__aarch64__)
    const uintptr_t counter = state->uc_mcontext.pc;
    return cause->si_signo == SIGSEGV && counter == (uintptr_t)cause->si_addr
               ? state->uc_mcontext.regs[30] - 1
               : counter;
#else
    (void)cause, (void)state;
    return 0;
#endif
}

/* Returns `address` if it is in a plugin, and otherwise the innermost call on the stack that is. */
static uintptr_t innermost_in_plugin(uintptr_t address) {
    void *frames[MAX_FRAMES];
    const int depth = code_at(address) ? 0 : backtrace(frames, MAX_FRAMES);
    for (int i = 0; i < depth && !code_at(address); i++)
        address = (uintptr_t)frames[i] - 1; /* a frame has the address after its call */
    return address;
}

bool crash_find_running_plugin(struct running_plugin *plugin) {
    const uintptr_t address = atomic_load(&loaded_code) ? innermost_in_plugin(0) : 0;
    const struct plugin_code *code = code_at(address);
    if (!code)
        return false;
    *plugin = (struct running_plugin){.kind = code->kind, .name = code->name, .bundled = code->bundled};
    const int file = open(code->path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        find_function(file, address - code->base, plugin->function);
        close(file);
    }
    return true;
}

static void find_crashed_plugin(const siginfo_t *cause, const ucontext_t *state) {
    const uintptr_t address = innermost_in_plugin(fault_address(cause, state));
    const struct plugin_code *code = code_at(address);
    for (size_t i = 0; code && i < sizeof fatal / sizeof *fatal; i++)
        if (fatal[i].number == cause->si_signo)
            report_crash(code, address, fatal[i].name);
}

static void handle(int number, siginfo_t *cause, void *state) {
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&taken))
        pause(); /* another thread has crashed too, and is about to end the process */
    const bool from_outside = cause->si_code <= 0 && cause->si_pid != getpid();
    if (!from_outside && atomic_load(&loaded_code))
        find_crashed_plugin(cause, state);
    signal(number, SIG_DFL);
    raise(number);
}

void crash_watch(void) {
    static struct signal_stack stack;
    signal_stack_install(&stack);
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK}, present;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; !SANITIZED && i < sizeof fatal / sizeof *fatal; i++)
        if (sigaction(fatal[i].number, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal[i].number, &action, NULL);
}
