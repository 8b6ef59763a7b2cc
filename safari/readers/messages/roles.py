"""The words that logs and transcripts use for each role."""

from safari.trajectory import Role


def _by_name(names: dict[Role, str]) -> dict[str, Role]:
    return {name.replace("+", " "): role for role, listed in names.items() for name in listed.split()}


ROLES = _by_name(
    {
        "system": "system developer",
        "user": "user human customer",
        "assistant": "assistant ai model agent gpt bot chatbot",
        "tool": "tool function ipython observation environment toolresult tool_result tool-response"
        " tool_response tool_output function_response function_result",
    }
)
TRANSLATED_ROLES = _by_name(
    {
        "system": """
            系统 系統 システム 시스템 система système systeme sistema systeem sistem
            järjestelmä النظام מערכת सिस्टम ระบบ hệ+thống σύστημα
        """,
        "user": """
            用户 用戶 使用者 人类 人類 客户 客戶 顾客 顧客 ユーザー ユーザ 利用者 人間 お客様 사용자 유저 고객
            пользователь человек клиент користувач benutzer benutzerin nutzer
            nutzerin anwender kunde kundin mensch utilisateur utilisatrice
            humain client cliente usuario usuaria usuário usuária utilizador
            humano utente gebruiker klant użytkownik klient uživatel användare
            bruger bruker käyttäjä kullanıcı müşteri felhasználó utilizator
            pengguna người+dùng المستخدم مستخدم کاربر משתמש उपयोगकर्ता ผู้ใช้
            χρήστης
        """,
        "assistant": """
            助手 助理 ai助手 智能助手 智能体 客服 机器人
            機器人 模型 アシスタント aiアシスタント エージェント ボット 어시스턴트
            도우미 비서 챗봇 상담원 ассистент помощник бот агент асистент помічник
            assistent assistentin ki assistante ia asistente assistente agente
            asystent asistent avustaja asistan asszisztens asisten trợ+lý
            المساعد مساعد دستیار עוזר सहायक ผู้ช่วย βοηθός
        """,
        "tool": """
            工具 工具结果 工具返回 工具输出 观察 ツール ツール結果 도구 инструмент werkzeug outil
            herramienta ferramenta strumento narzędzie
        """,
    }
)


def speaker(label: str) -> tuple[Role, str | None]:
    """The role and the agent's name that a speaker's label stands for."""
    label = label.strip()
    word = label.lower().removeprefix("messagerole.").rstrip(".:")
    if role := ROLES.get(word) or TRANSLATED_ROLES.get(word):
        return role, None
    return ("assistant", label) if label else ("unknown", None)
