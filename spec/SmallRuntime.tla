---------------------------- MODULE SmallRuntime ----------------------------
(* Three nodes and two lanes. Keys merge across lanes, masses tie, and each *)
(* node loses some mass, as it does when the guide was too hopeful.         *)
EXTENDS Runtime

SmallEdges == {
    <<0, 0, 0, 3>>, <<0, 0, 1, 2>>, <<0, 0, 2, 2>>,
    <<1, 0, 0, 2>>, <<1, 0, 1, 5>>, <<1, 1, 0, 4>>, <<1, 1, 2, 4>>, <<1, 2, 2, 1>>,
    <<2, 0, 0, 8>>, <<2, 1, 0, 3>>, <<2, 2, 0, 5>>}
SmallHome == [key \in Keys |-> key % 2]
SmallWaves == {[quota |-> 1, capacity |-> 0], [quota |-> 1, capacity |-> 1],
               [quota |-> 1, capacity |-> 3], [quota |-> 2, capacity |-> 0]}
=============================================================================
