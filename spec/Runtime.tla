------------------------------ MODULE Runtime ------------------------------
(* Waves of minterms along a pipeline of nodes: channels that merge, hold   *)
(* and shed, batches out on worker threads, the ledger, and cancellation.   *)
(* Masses are whole numbers. A batch maps every key to a mass, 0 if absent. *)
EXTENDS Integers, FiniteSets, TLC

CONSTANTS
    Count,    \* of nodes, which are numbered from 0; the sink is next
    Lanes,
    Keys,     \* 0 is the empty key
    Whole,
    Edges,    \* <<node, key, child, part>>: the child gets part / Whole of the key's mass
    Home,     \* the lane that each key hashes to
    Waves,    \* the [quota, capacity] that a wave may have
    Cancels   \* how often the run may be cancelled

VARIABLES
    channel,    \* place -> batch
    flight,     \* place -> batch
    out,        \* the places whose batch is on a worker thread
    made,       \* of those, the ones that have been extended
    completed, shed,
    wave, front, waiting,
    cancelled, cancels,
    lost        \* not in the code: what the shed mass would truly have become

ledger == <<completed, shed, lost>>
control == <<cancelled, cancels>>
vars == <<channel, flight, out, made, ledger, wave, front, waiting, control>>

Nodes == 0 .. Count - 1
Places == Nodes \X Lanes
Idle == -1
Empty == TLCEval([key \in Keys |-> 0])
Root == Whole ^ Count   \* so that every division is exact

\* Binding `g` makes TLC work the function out once, and not at every use.
Total(f) ==
    CHOOSE sum \in {
        LET Sum[set \in SUBSET DOMAIN g] ==
                IF set = {} THEN 0 ELSE LET x == CHOOSE x \in set : TRUE IN g[x] + Sum[set \ {x}]
        IN  Sum[{x \in DOMAIN g : g[x] # 0}] : g \in {TLCEval(f)}} : TRUE
Min(a, b) == IF a < b THEN a ELSE b

Present(batch) == {key \in Keys : batch[key] > 0}
Only(batch, keys) == TLCEval([key \in Keys |-> IF key \in keys THEN batch[key] ELSE 0])
Merged(one, other) == [key \in Keys |-> one[key] + other[key]]

\* Every choice of the `count` heaviest among some keys. There are several if masses tie.
Heaviest(batch, keys, count) ==
    {chosen \in SUBSET keys :
        /\ Cardinality(chosen) = Min(count, Cardinality(keys))
        /\ \A heavy \in chosen, light \in keys \ chosen : batch[heavy] >= batch[light]}

Children(node, batch) ==
    LET used == TLCEval({e \in Edges : e[1] = node /\ batch[e[2]] > 0}) IN
    TLCEval([child \in Keys |->
        Total([edge \in {e \in used : e[3] = child} |-> (batch[edge[2]] * edge[4]) \div Whole])])

\* What the root's mass would complete as, were all of it under one key at one node.
RECURSIVE Yield(_, _)
Yield(node, key) ==
    IF node = Count THEN Root
    ELSE Total([edge \in {e \in Edges : e[1] = node /\ e[2] = key} |->
                   (Yield(node + 1, edge[3]) * edge[4]) \div Whole])
Yields == TLCEval([place \in Nodes \X Keys |-> Yield(place[1], place[2])])
Worth(node, batch) == Total([key \in Present(batch) |-> batch[key] * Yields[node, key]]) \div Root

Z == Yields[0, 0]
Upper == completed + shed + Total([place \in Places |-> Total(channel[place]) + Total(flight[place])])
Finished == front = Idle /\ \A place \in Places : channel[place] = Empty

\* On to the first node from `node` on that has anything to release.
MoveFront(node, channels) ==
    LET Filled(n) == {lane \in Lanes : channels[n, lane] # Empty}
        ahead == {n \in node .. Count - 1 : Filled(n) # {}}
    IN  IF ahead = {} THEN front' = Idle /\ waiting' = {}
        ELSE \E n \in ahead : (\A m \in ahead : n <= m) /\ front' = n /\ waiting' = Filled(n)

-----------------------------------------------------------------------------
Init ==
    /\ channel = [place \in Places |-> IF place = <<0, 0>> THEN [Empty EXCEPT ![0] = Root] ELSE Empty]
    /\ flight = [place \in Places |-> Empty] /\ out = {} /\ made = {}
    /\ completed = 0 /\ shed = 0 /\ lost = 0
    /\ wave = [quota |-> 0, capacity |-> 0] /\ front = Idle /\ waiting = {}
    /\ cancelled = FALSE /\ cancels = 0

Begin(next) ==
    /\ ~cancelled /\ front = Idle /\ ~Finished
    /\ wave' = next
    /\ MoveFront(0, channel)
    /\ UNCHANGED <<channel, flight, out, made, ledger, control>>

Take(node, lane) ==
    /\ ~cancelled /\ node = front /\ lane \in waiting
    /\ LET batch == channel[node, lane] IN
       \E released \in Heaviest(batch, Present(batch), wave.quota) :
       \E held \in Heaviest(batch, Present(batch) \ released, wave.capacity) :
           LET rest == Only(batch, Keys \ (released \cup held)) IN
           /\ flight' = [flight EXCEPT ![node, lane] = Only(batch, released)]
           /\ channel' = [channel EXCEPT ![node, lane] = Only(batch, held)]
           /\ shed' = shed + Total(rest)
           /\ lost' = lost + Worth(node, rest)
    /\ out' = out \cup {<<node, lane>>}
    /\ waiting' = waiting \ {lane}
    /\ UNCHANGED <<made, completed, wave, front, control>>

\* A kernel cannot be cancelled, and it touches nothing that is shared.
Extend(node, lane) ==
    /\ <<node, lane>> \in out \ made
    /\ made' = made \cup {<<node, lane>>}
    /\ UNCHANGED <<channel, flight, out, ledger, wave, front, waiting, control>>

\* Children go to the lanes that their keys hash to, or all stay in their parents' lane.
Deliver(node, lane) ==
    /\ <<node, lane>> \in made
    /\ \E children \in {Children(node, flight[node, lane])} :
       /\ completed' = completed + (IF node + 1 = Count THEN Total(children) ELSE 0)
       /\ \E route \in {Home, [key \in Keys |-> lane]} :
              channel' = [place \in Places |->
                  IF place[1] # node + 1 THEN channel[place]
                  ELSE Merged(channel[place], Only(children, {key \in Keys : route[key] = place[2]}))]
    /\ flight' = [flight EXCEPT ![node, lane] = Empty]
    /\ out' = out \ {<<node, lane>>} /\ made' = made \ {<<node, lane>>}
    /\ IF waiting = {} /\ out' = {} THEN MoveFront(node + 1, channel') ELSE UNCHANGED <<front, waiting>>
    /\ UNCHANGED <<shed, lost, wave, control>>

Cancel ==
    /\ ~cancelled /\ cancels < Cancels
    /\ cancelled' = TRUE /\ cancels' = cancels + 1
    /\ UNCHANGED <<channel, flight, out, made, ledger, wave, front, waiting>>

Resume ==
    /\ cancelled /\ out = {}
    /\ cancelled' = FALSE
    /\ UNCHANGED <<channel, flight, out, made, ledger, wave, front, waiting, cancels>>

Work ==
    \/ \E next \in Waves : Begin(next)
    \/ \E node \in Nodes, lane \in Lanes : Take(node, lane) \/ Extend(node, lane) \/ Deliver(node, lane)
    \/ Resume

\* A finished run may stand still, so that TLC takes any other standstill for a deadlock.
Next == Work \/ Cancel \/ (Finished /\ UNCHANGED vars)
Spec == Init /\ [][Next]_vars /\ WF_vars(Work)

-----------------------------------------------------------------------------
NoMassMissing ==
    /\ Z = completed + lost + Total([place \in Places |->
                                        Worth(place[1], Merged(channel[place], flight[place]))])
    /\ lost <= shed

Sound == completed <= Z /\ Z <= Upper
ExactIfNothingShed == Finished /\ shed = 0 => completed = Z

\* A channel closes for the wave when the front passes it, and nothing is then on its way there.
ClosedIsQuiet == \A place \in out : place[1] = front

Monotone == [][completed' >= completed /\ Upper' <= Upper]_vars

HeaviestFirst ==
    [][\A place \in out' \ out : \A sent \in Present(flight'[place]), kept \in Keys :
           flight'[place][kept] = 0 => channel[place][sent] >= channel[place][kept]]_vars

Terminates == <>[]Finished
=============================================================================
