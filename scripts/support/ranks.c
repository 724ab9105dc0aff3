/* An MPI solver of f = x * ranks. Each rank adds a line about itself to $FOLDER/ranks, and the run
   then waits for as long as $FOLDER/hold-HOST exists. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int size, rank, cores = 0;
    char host[64], path[4096];
    cpu_set_t allowed;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gethostname(host, sizeof host);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0; core < CPU_SETSIZE; core++)
        cores += CPU_ISSET(core, &allowed) ? 1 << core % 30 : 0;

    snprintf(path, sizeof path, "%s/ranks", getenv("FOLDER"));
    FILE *ledger = fopen(path, "a");
    fprintf(ledger, "%s %s %d %d %d\n", argv[1], host, size, cores, getpriority(PRIO_PROCESS, 0));
    fclose(ledger);
    snprintf(path, sizeof path, "%s/hold-%s", getenv("FOLDER"), host);
    while (access(path, F_OK) == 0)
        usleep(100000);

    int x = atoi(argv[1]), sum;
    MPI_Reduce(&x, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("f = %d\n", sum);
    return MPI_Finalize();
}
