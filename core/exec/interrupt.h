/* Ctrl-C, SIGTERM, and SIGUSR1, which MPI launchers and Slurm pass on to a job. */
#ifndef CORE_EXEC_INTERRUPT_H
#define CORE_EXEC_INTERRUPT_H

/* From now on the first such signal is only noted. Ctrl-C again, a second or more later, ends the process. */
void interrupt_catch(void);

/* The signal that came, or 0. */
int interrupt_signal(void);

/* As if a signal that came to another rank had come here. */
void interrupt_relay(int number);

#endif
