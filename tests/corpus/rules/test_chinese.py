import pytest

from formatmix.languages import screening
from tests.corpus.rules.asking import quoted, reason, statements, written


@pytest.mark.parametrize(
    ("stem", "options", "question", "sentence"),
    [
        ("人体最大的器官是", "皮肤|肝脏", "人体最大的器官是什么？", "人体最大的器官是____。"),
        ("人体最大的器官是（ ）。", "皮肤|肝脏", "人体最大的器官是什么？", "人体最大的器官是____。"),
        ("⼈体最⼤的器官是：", "皮肤|肝脏", "人体最大的器官是什么？", "人体最大的器官是____。"),
        ("食盐的主要成分为", "氯化钠|碳酸钙", "食盐的主要成分是什么？", "食盐的主要成分为____。"),
        ("水结成冰的过程称为", "凝固|升华", "水结成冰的过程称为什么？", "水结成冰的过程称为____。"),
        ("水受热后会变为", "水蒸气|冰", "水受热后会变为什么？", "水受热后会变为____。"),
        ("《呐喊》的作者是", "鲁迅|巴金", "《呐喊》的作者是谁？", "《呐喊》的作者是____。"),
        ("水的沸点为____", "100℃|80℃", "水的沸点为多少？", "水的沸点为____。"),
        ("面积最大的国家是", "俄罗斯|加拿大", "面积最大的是哪个国家？", "面积最大的国家是____。"),
        ("故宫位于", "北京|南京", "故宫位于哪里？", "故宫位于____。"),
        ("活字印刷出现于", "宋代|汉代", "活字印刷出现于什么时候？", "活字印刷出现于____。"),
        ("鲸属于", "哺乳动物|两栖动物", "鲸属于哪种动物？", "鲸属于____。"),
        ("（）是太阳系最大的行星", "木星|火星", "太阳系最大的行星是什么？", "____是太阳系最大的行星。"),
        ("一周有几天？", "7天|5天", "一周有几天？", "一周有____天。"),
        ("哪个行星离太阳最近", "水星|金星", "哪个行星离太阳最近？", "离太阳最近的行星是____。"),
        ("《静夜思》是谁写的？", "李白|杜甫", "《静夜思》是谁写的？", "《静夜思》是____写的。"),
    ],
)
def test_a_stem_becomes_a_question_and_a_sentence(stem, options, question, sentence):
    assert (written(stem, options, "open"), written(stem, options, "fib")) == (question, sentence)


def test_a_unit_or_a_full_stop_is_not_doubled():
    assert statements("一周有几天？", "7天|5天。") == {"一周有7天。": "true", "一周有5天。": "false"}


@pytest.mark.parametrize(
    ("stem", "options", "why"),
    [
        ("下列说法正确的是", "水是液体|铁是气体", screening.LEANS),
        ("下⾯的金属中最轻的是", "锂|铁", screening.LEANS),
        ("不属于金属的是", "碳|铁", screening.LEANS),
        ("四大发明不包括", "瓷器|火药", screening.LEANS),
        ("属于哺乳动物的是", "鲸|鲨鱼", screening.LEANS),
        ("鲸属于", "兽类|鱼", screening.LEANS),
        ("水的组成元素是", "①②|②③", screening.OPTIONS_REFER),
        ("水的组成元素是", "以上都不对|氢和氧", screening.OPTIONS_REFER),
        ("如图，最高的山峰是", "甲峰|乙峰", screening.NEEDS_MATERIAL),
        ("冰比水轻", "正确|错误", screening.YES_OR_NO),
        ("下雨的根本原因是", "空气中的水蒸气遇冷凝结成水滴|刮风", screening.LONG_ANSWER),
        ("水由（）和（）组成", "氢氧|碳氧", screening.SEVERAL_BLANKS),
        ("天空为什么是蓝色的", "散射|吸收", screening.MANY_ANSWERS),
        ("甲肝感染", "抗体阳性|抗原阴性", screening.MANY_ANSWERS),
    ],
)
def test_what_cannot_be_done_well_is_rejected(stem, options, why):
    assert reason(stem, options) == why


def test_a_stem_that_makes_no_sure_pair_is_quoted():
    assert quoted("脾病见何种脉时为逆？", "弦脉|滑脉") == {"tf", "fib"}
    assert written("脾病见何种脉时为逆？", "弦脉|滑脉", "fib") == "问题：“脾病见何种脉时为逆？”\n这个问题的答案是____。"
    assert written("间距不宜小于____m。", "18m|20m", "open") == "“间距不宜小于[?]m。”\n这段话中的[?]指的是什么？"
    assert statements("间距不宜小于____m。", "18m|20m") == {"间距不宜小于18m。": "true", "间距不宜小于20m。": "false"}


def test_a_command_is_quoted_and_two_formulas_do_not_run_together():
    assert quoted(r"求极限：$\lim_{x\to 2}x^3=$____", "$8$|$1$") == {"tf", "fib"}
    assert "设$f(x)=x^3$，则$f(2)=$ $8$。" in statements("设$f(x)=x^3$，则$f(2)=$____", "$8$|$6$")
