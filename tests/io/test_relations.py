"""Several link tables, their types, their columns and their things."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import polyhop as ph

PEOPLE = "id,joined,y\nc,1970-01-02,p\nb,1970-01-03,q\na,1970-01-04,\nd,,\n"
PAYS = "from,to,amount,at,via\na,b,5,1970-01-02 12:00,card\na,b,7,1970-01-03 06:00,web\nb,c,,,card\n"
USES = "device_id,person_id\nx,a\nx,c\nw,d\n"
TYPED = "source,target,type,km\na,b,pays,1\na,x,uses,2\nc,x,uses,3\nb,c,,4\n"


@pytest.fixture
def tables(file):
    """Read link tables that are given as text by the names of their files."""

    def run(nodes=PEOPLE, options=None, **links):
        paths = [file(f"{name}.csv", text) for name, text in links.items()]
        return ph.read(paths, nodes and file("people.csv", nodes), **options or {})

    return run


def test_each_table_is_a_relation_whose_rows_are_events(tables, rows_of, edges_of):
    data = tables(pays=PAYS, uses=USES, options={"label": "y", "directed": True})
    assert rows_of(data) == {
        "pays": [("a", "b"), ("a", "b"), ("b", "c")],
        "uses": [("a", "x"), ("c", "x"), ("d", "w")],
    }
    pays, uses = data.graph.relations
    assert (pays.directed, uses.directed, pays.table, uses.columns) == (True, False, "", None)
    np.testing.assert_array_equal(pays.columns["amount"], [5, 7, np.nan])
    np.testing.assert_array_equal(pays.times["at"], [1.5, 2.25, np.nan])
    assert (list(pays.columns), pays.columns["via"].cat.codes.tolist()) == (["amount", "via"], [0, 1, 0])
    assert edges_of(data) == {("a", "b"): 1, ("b", "c"): 1}
    assert (data.graph.nodes.tolist(), data.labels.tolist()) == (list("cbad"), ["p", "q", None, None])
    assert (data.graph.whole.n_nodes, data.listed, data.features.attrs["dates"]) == (5, None, ["joined"])


def test_one_bare_table_has_no_relations(tables):
    assert tables(pays="from,to,weight\na,b,2\n").graph.relations == ()
    ignored = dict.fromkeys(["amount", "at", "via"], "ignore")
    assert tables(pays=PAYS, options={"types": ignored}).graph.relations == ()
    with pytest.raises(ph.InputError, match="no feature column 'amout'"):
        tables(pays=PAYS, options={"types": {"amout": "ignore"}})


def test_types_part_a_table_and_each_may_lead_to_things(tables, rows_of):
    data = tables(links=TYPED)
    assert rows_of(data) == {"pays": [("a", "b")], "uses": [("a", "x"), ("c", "x")], "links": [("b", "c")]}
    assert [(own.table, own.columns["km"].tolist()) for own in data.graph.relations] == [
        ("links", [1]),
        ("links", [2, 3]),
        ("links", [4]),
    ]
    assert list(rows_of(tables(links=TYPED, uses=USES))) == ["pays", "links.uses", "links", "uses"]
    assert list(rows_of(tables(pays=PAYS, uses=USES, options={"relation": "via"}))) == ["card", "web", "uses"]
    for options in {"relation": ""}, {"types": {"type": "category"}}:
        (whole,) = tables(links="source,target,type\na,b,x\nb,c,y\n", options=options).graph.relations
        assert whole.columns["type"].tolist() == ["x", "y"]


@pytest.mark.parametrize("unit", [1, 1000, 10**6, 10**9])
def test_unix_times_are_known_by_their_name_and_size(unit, tables):
    time = 86400 * 20_000 * unit
    (pays,) = tables(pays=f"from,to,created_at,cents,time\na,b,{time},{time},3\n").graph.relations
    assert (list(pays.columns), pays.times["created_at"].tolist()) == (["cents", "time"], [20_000])


def test_ids_free_text_labels_and_faulty_numbers_are_left_out_with_a_note(tables):
    rows = (
        f"a,b,{i % 2},said {i} to the other,{i % 2},{'oops' if i == 3 else i + 0.5},{i}\n" for i in range(40)
    )
    data = tables(pays="from,to,batch_id,memo,y,fee,km\n" + "".join(rows), options={"label": "y"})
    assert list(data.graph.relations[0].columns) == ["km"]
    for said in (
        "'batch_id' as ids",
        "'memo' as free text",
        "'y', as it is named like",
        "line 5, column 'fee'",
    ):
        assert said in " ".join(data.notes)


def test_weights_and_directions_of_several_sources_are_joined(edges_of, rows_of):
    calls = pd.DataFrame({"from": [0, 0], "to": [1, 1], "w": [2, 3]})
    knows = pd.DataFrame({"from": [0, 1, 1], "to": [1, 0, 2]})
    assert edges_of(ph.read({"calls": calls, "knows": knows})) == {("0", "1"): 6, ("1", "2"): 1}
    arrow = sp.csr_array(([1], ([2], [0])), (3, 3))
    data = ph.read({"knows": knows[2:], "arrow": arrow})
    assert edges_of(data) == {("1", "2"): 1, ("2", "1"): 1, ("2", "0"): 1}
    assert rows_of(data) == {"knows": [(1, 2)], "arrow": [(2, 0)]}


def test_things_are_found_without_a_node_table_and_beside_a_column_of_them(tables, rows_of):
    uses = [("a", "x"), ("c", "x"), ("d", "w")]
    data = tables(None, pays=PAYS, uses=USES)
    assert (data.graph.nodes.tolist(), rows_of(data)["uses"]) == (list("abcd"), uses)
    assert rows_of(tables("device_id,person_id\nx,a\nx,b\nw,c\nw,d\n", uses=USES))["uses"] == uses
    assert tables(uses=USES, options={"unknown": "add"}).listed.tolist() == list("cbad")


def test_numbered_things_are_told_from_numbered_nodes(tables, rows_of):
    nodes, pays = "user_id\n1\n2\n3\n", "from,to\n1,2\n"
    assert rows_of(tables(nodes, pays=pays, uses="user_id,card_id\n1,1\n2,9\n"))["uses"] == [(1, 1), (2, 9)]
    doubtful = {"pays": pays, "uses": "user_id,card_id\n1,1\n2,1\n"}
    with pytest.raises(ph.InputError, match=r"uses\.csv: '1' is in both"):
        tables(nodes, **doubtful)
    for options in {"bipartite": True}, {"things": "card_id"}:
        data = tables(nodes, options, **doubtful)
        assert [own.things is None for own in data.graph.relations] == [True, False]


def test_dropped_rows_take_their_columns_with_them(tables):
    pays = PAYS.replace("a,b,5", "a,zz,5")
    with pytest.raises(ph.InputError, match=r"pays\.csv, line 2: the node 'zz'"):
        tables(uses=USES, pays=pays)
    relation = tables(uses=USES, pays=pays, options={"unknown": "drop"}).graph.relations[1]
    assert (relation.columns["via"].tolist(), relation.times["at"][0]) == (["web", "card"], 2.25)
    with pytest.raises(ph.InputError, match=r"links\.csv, line 6: the node 'zz'"):
        tables(links=TYPED + "zz,x,uses,1\n")


def test_the_plan_finds_next_months_tables_and_keeps_the_names(tables, rows_of):
    plan = json.loads(json.dumps(tables(links=TYPED, pays=PAYS, owns=USES).plan))
    later = tables(
        june1="person_id,device_id\na,b\n",
        june2="via,at,to,from,amount,new\npost,1970-01-09,a,d,1,2\n",
        june3="source,target,type,km\nd,a,uses,1\na,c,likes,2\n",
        options={"plan": plan},
    )
    assert list(rows_of(later).items()) == [
        ("links.pays", []),
        ("uses", [("d", "a")]),
        ("links", []),
        ("likes", [("a", "c")]),
        ("pays", [("d", "a")]),
        ("owns", [("a", "b")]),
    ]
    assert [own.things is not None for own in later.graph.relations] == [0, 1, 0, 0, 0, 1]
    assert list(later.graph.relations[4].columns) == ["amount", "via"]


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ({"june": PAYS}, "but 'uses' is not given"),
        ({"pays": PAYS, "uses": USES, "more": USES}, "no use for 'more'"),
        ({"pays": PAYS, "june": PAYS}, "june.csv has neither the name of 'uses' nor its columns"),
        ({"pays": PAYS.replace("amount", "sum"), "uses": USES}, "pays.csv lacks 1 column.*'amount'"),
        ({"pays": PAYS.replace("1970-01-03 06:00", "soon"), "uses": USES}, "line 3, column 'at': 'soon'"),
    ],
)
def test_tables_that_do_not_fit_the_plan_are_refused(tables, links, message):
    with pytest.raises(ph.InputError, match=message):
        tables(options={"plan": tables(pays=PAYS, uses=USES).plan}, **links)


def timed(*times):
    return "from,to,time\n" + "".join(f"a,b,{time}\n" for time in times)


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ("person,device\nA,x\nB,x\n", {}, "other.csv shares no id with people.csv.*only in letter case"),
        ("person,device\nA,x\nB,x\n", {"unknown": "drop"}, "shares no id"),
        (timed("2024-01-01", "2024-01-02", "soon"), {}, "line 4, column 'time': 'soon' is not a date"),
        (timed("2024-01-01", "soon", "late"), {}, "times such as 'soon' cannot be read"),
        (timed("2024-01-01", "2024-02-31"), {}, "line 3.*is no date.*'ignore'"),
        (timed(*(f"wk{i}" for i in range(30))), {}, "times such as 'wk0' cannot be read"),
        (timed("2024-01-01 10:00Z", "2024-01-01 11:00"), {}, "line 3.*only one has a time zone"),
        (USES, {"weight": "cost"}, "No link table has the weight column 'cost'"),
        (USES, {"weighted": True}, "no table has them"),
        (USES, {"things": "amount", "source": "from", "target": "to"}, "is no end"),
    ],
)
def test_faulty_links_are_refused(tables, other, options, message):
    with pytest.raises(ph.InputError, match=message):
        tables(pays=PAYS, other=other, options=options)


def test_the_command_names_the_flag_that_leaves_a_column_out(cli, file):
    arguments = "predict", file("e.csv", timed("2024-01-01", "2024-02-31")), "--nodes", file("n.csv", PEOPLE)
    assert "--ignore 'time' leaves" in cli(*arguments, "--label=y").err
    assert "time" not in cli(*arguments, "--label=y", "--ignore=time").err


def test_a_type_in_two_spellings_is_pointed_out(tables):
    notes = tables(links=TYPED + "c,a,PAYS,5\n").notes
    assert any("'PAYS' and 'pays' count as different" in note for note in notes)


def test_a_file_given_twice_is_refused(file):
    with pytest.raises(ph.InputError, match="given twice"):
        ph.read([file("pays.csv", PAYS)] * 2)


def test_an_empty_node_table_gets_the_blame(tables):
    with pytest.raises(ph.InputError, match=r"people\.csv has no"):
        tables("id,y\n", pays=PAYS, uses=USES)
