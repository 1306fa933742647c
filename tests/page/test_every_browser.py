"""The page, in Chromium, Firefox and WebKit."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys

from tests.support.matrices import close, correlated
from tests.support.server import pcaserve, wait_until

HOSTILE = ["<script>x()</script>", "a&amp;b", "$x_1$", "温度", "<a href='/'>%{x}</a>", "<b>b</b>"]


def table(count=30):
    return pd.DataFrame(correlated(count, 4).round(3), columns=list("abcd"))


def features(visitor):
    return set(visitor.texts("#plot-loadings .ytick text"))


def test_the_example_by_a_link_with_a_query(visitor, api):
    visitor.open(visitor.url, "?utm_source=x")
    visitor.try_example()
    assert "8 components, with 92.0% of the variance" in visitor.text("#summary")
    assert len(visitor.texts("#plots figure")) == 7
    assert len(visitor.texts("#plot-scores .point")) == 178
    assert visitor.texts("#plot-scores .legend strong") == ["cultivar"]
    assert "The most unusual rows" in visitor.download("#save")
    assert "cultivar" in visitor.download("#plot-scores .tools button:nth-last-child(2)")
    model = json.loads((visitor.run_curl() / "model.json").read_text())
    assert model["n_components"] == 8
    assert api.get(f"/v1/models/{model['id']}")["expires_at"]


@pytest.mark.parametrize(
    ("text", "choice", "first_cell", "rows"),
    [
        ("400,410,420,430\n401,415,418,433\n398,407,425,428\n405,411,419,436\n396,412,421,425\n",
         "The first row has names", "401", 4),
        ("a,b\n2.5,7\n3.5,-999\n2,8\n3,6\n4,7\n3,9\n", "-999 means a gap", "2.5", 5),
        ("a;b\n1,234;2,100\n3,500;1,250\n2,125;4,750\n", "A comma marks decimals", "1.234", 3),
    ],
    ids=["header", "gaps", "decimals"],
)  # fmt: skip
def test_a_doubt_is_a_choice(visitor, text, choice, first_cell, rows):
    visitor.drop("doubt.csv", text)
    assert len(visitor.texts("#doubts button")) == 2
    assert visitor.sees("#preview")
    assert not visitor.sees("#result")
    visitor.press(choice)
    assert not visitor.texts("#doubts button")
    assert visitor.texts("#preview td")[0] == first_cell
    assert f"fitted on {rows} rows" in visitor.text("#summary")


def test_another_sheet_can_be_chosen(visitor):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as book:
        table(5).add_prefix("old_").to_excel(book, sheet_name="Trial", index=False)
        table().to_excel(book, sheet_name="Results", index=False)
    visitor.drop("book.xlsx", file.getvalue())
    visitor.choose("[name=sheet]", "Results")
    assert features(visitor) == set("abcd")
    assert len(visitor.scores()) == 30


def test_roles_can_be_changed_whatever_the_names(visitor):
    frame = table().rename(columns={"a": "mass, dry", "b": "mass"})
    frame.insert(0, "id", np.arange(30) * 7 % 31)
    frame["soil"] = ["clay", "sand"] * 15
    visitor.drop("roles.csv", frame)
    assert "mass, dry" in features(visitor)
    visitor.choose("#role-0", "feature")
    assert {"id", "mass, dry"} <= features(visitor)
    visitor.choose("#role-1", "excluded")
    visitor.choose("#role-5", "category")
    assert not visitor.sees("#error")
    assert features(visitor) == {"id", "mass", "c", "d", "soil=clay", "soil=sand"}


def test_axes_steps_rotation_and_alarms(visitor):
    visitor.try_example()
    assert not any(visitor.sees(f"[name={name}]") for name in ("prepare", "rotation", "alpha"))
    visitor.press("Steps, rotation and method")
    visitor.press("Alarms")
    visitor.enter("[name=prepare]", "log")
    visitor.choose("[name=rotation]", "varimax")
    visitor.choose("[name=alpha]", "0.01")
    visitor.choose("[name=y]", "3")
    assert "taken through log" in visitor.text("#summary")
    assert visitor.text("#plot-scores .ytitle").startswith("RC3")
    assert "1% false alarms" in visitor.text("#plot-control")


def test_an_outlier_is_named_by_mouse_and_keyboard_and_can_be_zoomed(visitor):
    frame = table(80).assign(name=[f"s{at}" for at in range(80)])
    frame.loc[79, "c"] = 987.5
    visitor.drop("outlier.csv", frame)
    readout = "#plot-scores .readout"
    visitor.point_at("#plot-scores .point:last-child")
    assert "s79 (row 79, line 81)" in visitor.text(readout)
    visitor.point_at("h1")
    assert not visitor.text(readout)

    whole = visitor.plotted("scores", "layout.xaxis.range")
    visitor.run("document.querySelector('#plot-scores .panel').focus()")
    ActionChains(visitor.driver).send_keys(Keys.ARROW_RIGHT, "+").perform()
    assert "s79" in visitor.text(readout)
    assert "Most unusual: c 987.5" in visitor.text(readout)
    close(np.ptp(visitor.plotted("scores", "layout.xaxis.range")), np.ptp(whole) / 2)
    visitor.press("Reset", "#plot-scores")
    close(visitor.plotted("scores", "layout.xaxis.range"), whole)


def test_a_crowd_is_one_image_that_follows_the_view(visitor):
    visitor.drop("crowd.csv", table(3000))
    assert not visitor.texts("#plot-scores .point")
    before = visitor.plotted("scores", "layout.images[0].x")
    area = visitor.find("#plot-scores .nsewdrag")
    drag = ActionChains(visitor.driver).click_and_hold(area)
    drag.move_by_offset(30, 0).move_by_offset(30, 0).release().perform()
    wait_until(lambda: visitor.plotted("scores", "layout.images[0].x") < before, "a new image", 10)
    visitor.point_at("#plot-scores .nsewdrag")
    wait_until(lambda: "PC1" in visitor.text("#plot-scores .readout"), "a readout", 10)


def test_filled_rows_have_the_same_scores_everywhere(visitor, api):
    frame = table()
    frame.loc[[3, 11], "b"] = np.nan
    visitor.drop("gaps.csv", frame)
    visitor.choose("[name=missing]", "knn")
    drawn = np.transpose([visitor.plotted("scores", f"data[0].{axis}") for axis in "xy"])
    close(visitor.scores()[["PC1", "PC2"]], drawn)
    close(api.fit(frame.to_csv(index=False), missing="knn", n_components=2)["scores"], drawn)


def test_each_downloaded_row_can_be_joined_to_the_file(visitor):
    frame = table().assign(key=np.arange(30) * 7 % 31)
    frame.loc[8, "a"] = np.nan
    lines = frame.to_csv(index=False).splitlines()
    lines.insert(4, ",,,,")
    visitor.drop("keyed.csv", "\n".join(lines))
    visitor.choose("#role-4", "excluded")
    scores = visitor.scores()
    assert scores["key"].tolist() == frame["key"].drop(8).tolist()
    assert [int(lines[line - 1].split(",")[-1]) for line in scores["line"]] == list(scores["key"])


def test_warnings_are_shown_and_old_results_are_marked_or_cleared(visitor):
    visitor.drop("flat.csv", table().assign(flat=1.5))
    assert "Constant columns have no part in the model: 'flat'" in visitor.text("#warnings")
    assert not visitor.sees("#stale")
    visitor.find("[name=n_components]").send_keys("9")
    assert visitor.sees("#stale")
    visitor.enter("[name=n_components]", "9")
    assert visitor.sees("#error")
    assert visitor.sees("#stale")
    assert visitor.find("#current").get_property("inert")
    visitor.drop("notes.html", "<html><p>No table</p></html>")
    assert "isn't a table" in visitor.text("#error")
    assert not visitor.sees("#result")
    assert not visitor.sees("#preview")


def test_an_error_offers_its_remedies(visitor):
    visitor.drop("gap.csv", "a,<i>b\n1,2\n3,\n4,9\n7,1\n")
    visitor.choose("[name=missing]", "error")
    assert "Line 3, column '<i>b' is missing" in visitor.text("#error")
    visitor.press("Fill in the mean", "#error")
    assert not visitor.sees("#error")
    assert "fitted on 4 rows" in visitor.text("#summary")


def test_the_curl_line_gives_the_same_and_overwrites_nothing(visitor):
    text = table().to_csv(index=False)
    visitor.drop("scores.csv", text)
    visitor.choose("[name=scaling]", "pareto")
    visitor.choose("#role-1", "excluded")
    first, second = visitor.run_curl(), visitor.run_curl()
    assert first != second
    assert (visitor.folder / "scores.csv").read_text() == text
    assert (first / "scores.csv").read_text() == visitor.download("#scores")
    assert "The most unusual rows" in (first / "report.html").read_text()


def test_hostile_names_stay_text_on_the_page_and_in_the_shell(visitor):
    frame = pd.DataFrame(correlated(30, 6), columns=HOSTILE).assign(**{"it's": HOSTILE[:2] * 15})
    name = "it's $(touch ran) <img src=x>.csv"
    visitor.drop(name, frame)
    assert visitor.text("#chosen") == name
    assert features(visitor) == set(HOSTILE)
    assert set(visitor.texts("#plot-circle .annotation-text")) == set(HOSTILE)
    assert HOSTILE[0] in visitor.text("#plot-scores .legend")
    assert not visitor.texts("main a, main b, main script, #reading a, #reading b, body img")
    assert visitor.run_curl().name.startswith("pca-")


def test_a_server_with_keys(visitor, tmp_path_factory):
    with pcaserve(tmp_path_factory.mktemp("store"), "--api-keys", "team:secret") as server:
        visitor.open(server.url)
        visitor.try_example()
        assert "needs a valid API key" in visitor.text("#error")
        visitor.enter("#key", "secret")
        assert visitor.sees("#result")
        assert "secret" not in visitor.text("#curl")
        assert (visitor.run_curl(PCASERVE_KEY="secret") / "scores.csv").exists()
